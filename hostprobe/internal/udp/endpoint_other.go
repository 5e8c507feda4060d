//go:build !linux

package udp

import (
	"errors"
	"net/netip"

	"github.com/weft-sdn/weft/internal/transport"
)

// Open fails: keeping a probe off the loopback takes Linux's SO_BINDTODEVICE.
func Open(string, netip.AddrPort) (transport.Endpoint, error) {
	return nil, errors.New("the UDP transport needs Linux")
}
