// Package report tells the controller how a connection to a switch is doing.
package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// A Failure is an end to a session whose cause is understood.
type Failure struct {
	State models.SessionState
	Cause string
}

func (f *Failure) Error() string { return f.Cause }

// A Reporter sends the events of one connection.
type Reporter struct {
	Switch   string
	Protocol models.Protocol
	Peer     socket.Peer
	Events   chan<- models.Event
}

// Send waits for the controller, or for ctx to end.
func (r Reporter) Send(ctx context.Context, event models.Event) {
	select {
	case r.Events <- event:
	case <-ctx.Done():
	}
}

// Up reports a session that works.
func (r Reporter) Up(ctx context.Context, routing bool) {
	r.Send(ctx, models.Session{Switch: r.Switch, Protocol: r.Protocol, State: models.SessionUp, Routing: routing})
}

// Ended reports why a session ended, unless it is because Weft is stopping.
func (r Reporter) Ended(ctx context.Context, err error) {
	if ctx.Err() == nil {
		failure := r.explain(err)
		r.Send(ctx, models.Session{Switch: r.Switch, Protocol: r.Protocol, State: failure.State, Cause: r.Peer.Password.Hide(failure.Cause)})
	}
}

func (r Reporter) explain(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	protocol, key := "gNMI", "gnmi"
	if r.Protocol == models.P4Runtime {
		protocol, key = "P4Runtime", "p4runtime"
	}
	state, cause, advice := models.SessionRefused, socket.Cause(err), "see the switch's log"
	switch code := status.Code(err); {
	case strings.Contains(cause, "x509:"):
		advice = "check ca_file"
		if strings.Contains(cause, "valid for") || strings.Contains(cause, "SANs") {
			advice = "set server_name to a name in the switch's certificate"
		}
	case strings.Contains(cause, "remote error: tls:"):
		advice = "check cert_file: the switch may want a client certificate, or another"
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		advice = "check username and the password, and what the switch lets that user do"
	case strings.Contains(cause, "handshake"):
		advice = "set plaintext: true if the switch has no TLS"
	case errors.Is(err, io.EOF):
		state, cause, advice = models.SessionUnreachable, "the switch ended the stream", "Weft will try again"
	case code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled:
		state, advice = models.SessionUnreachable, fmt.Sprintf("check that the switch is up and that %s is right", key)
	case code == codes.Unimplemented:
		advice = fmt.Sprintf("check that %s is the address of a %s server", key, protocol)
	}
	return &Failure{State: state, Cause: fmt.Sprintf("%s at %s: %s; %s", protocol, r.Peer.Address, cause, advice)}
}
