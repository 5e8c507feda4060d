package blueprint

import (
	"math"
	"net/netip"

	"github.com/weft-sdn/weft/models"
)

// An Impairment is all that is wrong with a link, as a data plane carries it
// out. A frame meets the fields in their order.
//
// Loss and Corrupt strike any frame. The others strike only IP, and spare IPv6
// with a hop limit of 255, which is neighbour discovery.
type Impairment struct {
	// Congest is dropped at the sender, and counted in OutDiscards and QueueDrops.
	Congest models.Share
	// Paused is dropped at the sender, and counted in OutDiscards.
	Paused models.Share
	// Silent holds the link's own harm, and that of the switch which it enters.
	Silent [2]Silent
	// Loop returns packets to the port that sent them; with a valid LoopPrefix,
	// only those to it.
	Loop       bool
	LoopPrefix netip.Prefix
	// Corrupt is dropped at the receiver, and counted in InErrors and InFCSErrors.
	Corrupt models.Share
}

// Silent is harm that no counter shows: what it loses is counted at neither end.
type Silent struct {
	Loss models.Share
	// MTU is the largest IP packet that passes, or zero for any.
	MTU int
	// Hole swallows the packets to it, if it is valid.
	Hole netip.Prefix
	// Flows is the share of TCP and UDP 5-tuples that is lost, by a hash that
	// depends on nothing else but the seed.
	Flows     models.Share
	FlowsSeed uint32
	// Flip is the share of UDP packets in whose first byte of payload FlipBit is inverted.
	Flip    models.Share
	FlipBit byte
}

// NeighbourHopLimit is the hop limit of neighbour discovery (RFC 4861).
const NeighbourHopLimit = 255

// Marked returns the share of packets that is counted in ECNMarks. A queue marks
// long before it overflows, so that is 10% where it drops 1%.
func (i Impairment) Marked() models.Share { return models.Share(math.Sqrt(float64(i.Congest))) }
