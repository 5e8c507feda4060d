package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/credentials"
)

const hidden = "[hidden]"

// A Secret gives a password or a token to whoever calls it. It is a function so that
// no printer, logger or encoder can reach the text, even through an unexported field.
type Secret func() string

// maxSecretBytes keeps a secret well within the size of gRPC's headers.
const maxSecretBytes = 1024

// ParseSecret reads a secret as a file or a variable holds it. White space around it
// is dropped, since no header can carry that (RFC 9113, section 8.2.1). Errors never quote it.
func ParseSecret(text string) (Secret, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case text == "":
		return nil, errors.New("is empty")
	case len(text) > maxSecretBytes:
		return nil, fmt.Errorf("has more than %d bytes", maxSecretBytes)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("is not one line of printable ASCII, which is all that gRPC's headers carry")
	}
	return func() string { return text }, nil
}

// Format implements fmt.Formatter.
func (Secret) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, hidden) }

// MarshalText implements encoding.TextMarshaler, which JSON, YAML and slog obey.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Hide takes the secret out of a text that a peer may have repeated it in.
func (s Secret) Hide(text string) string {
	if s == nil || s() == "" {
		return text
	}
	quoted := fmt.Sprintf("%q", s())
	return strings.NewReplacer(quoted[1:len(quoted)-1], hidden, s(), hidden).Replace(text)
}

// login sends a name and a password with each call, as the gNMI specification's
// section 3.1 has it. P4Runtime servers that want a login take the same.
type login struct{ peer Peer }

var _ credentials.PerRPCCredentials = login{}

func (l login) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	headers := map[string]string{"username": l.peer.Username}
	if l.peer.Password != nil {
		headers["password"] = l.peer.Password()
	}
	return headers, nil
}

func (l login) RequireTransportSecurity() bool { return l.peer.TLS != nil }
