package roce

import (
	"strings"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

// habits are what an endpoint must know of a driver, and cannot ask it.
type habits struct {
	// labels: the UDP source port follows the flow label.
	labels bool
	// keepsHopLimit: the TTL is the one asked for. Elsewhere the kernel overwrites
	// it while it resolves the next hop, in ib_resolve_unicast_gid_dmac.
	keepsHopLimit bool
	patience      patience
}

// patience is how to wait for the completion of a send: so many polls at once, then
// polls after yielding the CPU, then after naps. They are counted, not timed, because
// time also passes while the whole machine is held up.
type patience struct {
	polls, yields, naps int
	nap                 time.Duration
}

var (
	// A NIC takes some microseconds.
	hardware = patience{polls: 256, naps: 2, nap: 500 * time.Microsecond}
	// Soft-RoCE completes in a tasklet, which may be waiting for this very CPU.
	software = patience{polls: 1, yields: 4, naps: 50, nap: time.Millisecond}
)

func habitsOf(driver string) habits {
	switch {
	case strings.HasPrefix(driver, "mlx5"):
		return habits{labels: true, keepsHopLimit: true, patience: hardware}
	case driver == "rxe":
		return habits{patience: software}
	}
	return habits{patience: hardware}
}

// hopLimit returns the TTL that leaves. It does not see a route with a hop limit of its own.
func (h habits) hopLimit(host host) uint8 {
	if !h.keepsHopLimit {
		if limit := host.DefaultHopLimit(); limit != 0 {
			return limit
		}
	}
	return transport.HopLimit
}

// label returns the flow label of a key. A NIC that honours it sends from port
// 0xC000 | (label&0x3FFF ^ label>>14), which is then 0xC000 | key. It is never
// zero, for which a NIC picks a port at random.
func label(key uint16) uint32 {
	high := uint32(key>>14) + 1
	return high<<14 | (uint32(key)&0x3FFF ^ high)
}

const (
	minBuffers, maxBuffers = 32, 256

	// minMTU is the least RDMA MTU.
	minMTU = 256

	// lockShares divides what the process may lock among 8 NICs with two addresses
	// each, and leaves a third for the rings of their queues.
	lockShares = 24
)

func roomFor(mtu int, lockable uint64) room {
	size := verbs.HeaderBytes + max(mtu, minMTU)
	return room{buffers: int(min(max(lockable/lockShares/uint64(size), minBuffers), maxBuffers)), bufferBytes: size}
}
