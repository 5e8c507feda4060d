package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
)

// SystemCA is the CA with which a Client trusts the authorities that the machine does.
const SystemCA = "system"

// A Client names the files with which a caller checks the controller and proves itself. With
// neither CA nor Cert it speaks plaintext. The files are read again for each connection, and
// the token for each call, so that renewing them takes no restart.
type Client struct {
	CA, Cert, Key, TokenFile string
	// ServerName is the name to expect in the controller's certificate, if not that of its address.
	ServerName string
}

// DialOptions checks the files, and returns how to connect to the controllers at some addresses.
func (c Client) DialOptions(addresses []string) (options []grpc.DialOption, err error) {
	secure := c.CA != "" || c.Cert != "" || c.ServerName != ""
	if (c.Cert == "") != (c.Key == "") {
		return nil, errors.New("--cert and --key go together; give both or neither")
	}
	if secure {
		if _, err := c.tls(); err != nil {
			return nil, err
		}
		options = append(options, grpc.WithTransportCredentials(clientHandshake{client: c}))
	}
	if c.TokenFile == "" {
		return options, nil
	}
	for _, address := range addresses {
		if !secure && !socket.IsLocal(address) {
			return nil, fmt.Errorf("the token would cross the network to %s in plaintext; name the controller's CA with --ca", address)
		}
	}
	token := tokenFile{path: c.TokenFile, secure: secure}
	if _, err := token.read(); err != nil {
		return nil, err
	}
	return append(options, grpc.WithPerRPCCredentials(token)), nil
}

func (c Client) tls() (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" && c.CA != SystemCA {
		if config.RootCAs, err = socket.ReadAuthorities(c.CA); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	if c.Cert != "" {
		pair, err := socket.ReadKeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, fmt.Errorf("--cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type clientHandshake struct {
	oneSided
	client Client
}

func (h clientHandshake) Clone() credentials.TransportCredentials { return h }

func (h clientHandshake) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := h.client.tls()
	if err != nil {
		return nil, nil, err
	}
	conn, info, err := credentials.NewTLS(config).ClientHandshake(ctx, cmp.Or(h.client.ServerName, authority), raw)
	if _, failed := errors.AsType[*tls.CertificateVerificationError](err); failed {
		err = fmt.Errorf("%w; check --ca, and that the controller's certificate names this address or --server-name", err)
	} else if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = errors.New("it does not speak TLS; give its config an access section, or leave out --ca and --cert")
	}
	return conn, info, err
}

// oneSided fills in what gRPC's interface has beyond the handshake of one end.
type oneSided struct{}

func (oneSided) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (oneSided) ServerHandshake(net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (oneSided) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (oneSided) OverrideServerName(string) error { return errors.ErrUnsupported }

type tokenFile struct {
	path   string
	secure bool
}

func (f tokenFile) read() (socket.Secret, error) {
	token, err := socket.ReadSecret(f.path)
	if err == nil && strings.Contains(token(), " ") {
		err = fmt.Errorf("%s holds several words, and should hold one token alone", f.path)
	}
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	return token, nil
}

func (f tokenFile) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := f.read()
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return map[string]string{"authorization": "Bearer " + token()}, nil
}

func (f tokenFile) RequireTransportSecurity() bool { return f.secure }
