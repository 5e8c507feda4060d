// Package socket opens the listeners and gRPC connections between Weft's parts.
// An address is "host:port", or "unix:" and a path.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A Network connects dialers to listeners.
type Network interface {
	Listen(ctx context.Context, address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// OrSystem returns n, or the machine's own network if n is nil.
func OrSystem(n Network) Network {
	if n == nil {
		return system{}
	}
	return n
}

const unixScheme = "unix:"

// maxPathBytes is the room in sockaddr_un on the systems that have least.
const maxPathBytes = 103

// Check says what is wrong with the form of an address, if anything.
func Check(address string) error {
	if path, ok := strings.CutPrefix(address, unixScheme); ok {
		if path == "" || len(path) > maxPathBytes {
			return fmt.Errorf("the path of a Unix socket must have 1 to %d bytes, not %d", maxPathBytes, len(path))
		}
		return nil
	}
	if strings.Contains(address, "@") {
		return errors.New("an address holds no login; write host:port or unix:/path")
	}
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%q is not an address; write host:port or unix:/path", address)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return fmt.Errorf("%q has no port between 1 and 65535", address)
	}
	return nil
}

// CheckAll checks a list of addresses, and returns them without the spaces around them.
func CheckAll(addresses []string) (trimmed []string, err error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address is given; write host:port or unix:/path")
	}
	for _, address := range addresses {
		address = strings.TrimSpace(address)
		if err := Check(address); err != nil {
			return nil, err
		}
		trimmed = append(trimmed, address)
	}
	return trimmed, nil
}

// FromHere returns where this machine reaches its own listener, which may be on all addresses.
func FromHere(address string) string {
	host, port, err := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || ip.IsUnspecified()) {
		return "localhost:" + port
	}
	return address
}

// IsLocal reports whether only this machine can reach the address.
func IsLocal(address string) bool {
	if strings.HasPrefix(address, unixScheme) {
		return true
	}
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

type system struct{}

func (s system) Listen(ctx context.Context, address string) (net.Listener, error) {
	network, rest := split(address)
	if network == "unix" {
		s.removeAbandoned(ctx, rest)
	}
	return new(net.ListenConfig).Listen(ctx, network, rest)
}

func (system) Dial(ctx context.Context, address string) (net.Conn, error) {
	network, rest := split(address)
	return new(net.Dialer).DialContext(ctx, network, rest)
}

// removeAbandoned deletes a socket file whose process died. Anything else at
// the path is left for Listen to report.
func (s system) removeAbandoned(ctx context.Context, path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := s.Dial(ctx, unixScheme+path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

func split(address string) (network, rest string) {
	if path, ok := strings.CutPrefix(address, unixScheme); ok {
		return "unix", path
	}
	return "tcp", address
}
