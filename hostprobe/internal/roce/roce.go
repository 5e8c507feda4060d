// Package roce carries probes as RoCEv2 unreliable datagrams, so that they take
// the way through a NIC that a job's traffic takes.
package roce

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/weft-sdn/weft/internal/transport"
)

// Built says whether this program has libibverbs.
const Built = false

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

// Open opens an endpoint on an address of the NIC.
func Open(nic string, _ netip.Addr, _ Lanes) (transport.Endpoint, error) {
	if _, err := os.Stat(filepath.Join("/sys/class/net", nic, "device/infiniband")); err != nil {
		return nil, fmt.Errorf("%s: %w", nic, transport.ErrNoRDMA)
	}
	return nil, ErrNotBuilt
}
