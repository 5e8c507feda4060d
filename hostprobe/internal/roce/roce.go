// Package roce carries probes as RoCEv2 unreliable datagrams, so that they take
// the way through a NIC that a job's traffic takes. Its decisions are plain Go, made
// over the interfaces in device.go; only device_verbs.go needs libibverbs.
package roce

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/weft-sdn/weft/internal/transport"
)

// ErrNotBuilt is the error of opening an RDMA device in a program without libibverbs.
var ErrNotBuilt = errors.New("this agent was built without libibverbs; install libibverbs-dev and run make build")

// Lanes says how datagrams get different UDP source ports. Zero means Auto.
type Lanes string

const (
	// Auto is Labels where the driver is known to honour them, and QueuePairs elsewhere.
	Auto Lanes = "auto"
	// Labels trusts the NIC to make the source port from the flow label.
	Labels Lanes = "labels"
	// QueuePairs also sends each lane from a queue pair of its own.
	QueuePairs Lanes = "queue-pairs"
)

// Open opens an endpoint on an address of the NIC, even while the port is down or
// has no GID for it. The error wraps transport.ErrNoRDMA if the NIC has no RDMA
// device, and otherwise ErrNotBuilt if this program has no libibverbs.
func Open(nic string, local netip.Addr, lanes Lanes) (transport.Endpoint, error) {
	switch lanes {
	case "", Auto, Labels, QueuePairs:
	default:
		return nil, fmt.Errorf("%q is no way to make lanes; use %s, %s or %s", lanes, Auto, Labels, QueuePairs)
	}
	local = local.Unmap().WithZone("")
	e, err := open(system{nic, local}, nic, local, lanes)
	if err != nil {
		return nil, err
	}
	return e, nil
}
