package agent

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/models"
)

// The lanes are those that the controller gives a host in a rail fabric of 128 hosts, 32
// leaves and 16 spines: one from each NIC to each other, and its share of the scouts.
const (
	nicCount = 8
	scouts   = 12

	totalRate models.Rate = 1000

	// The lossy lane has a burst's rate, as a lane that loses probes is given.
	lossyLane models.LaneID = 1
	lossyRate models.Rate   = 200
)

// A host is one of two. The peer is there to be the far end of the scouts.
type host uint8

const (
	measured host = iota
	peer
	hostCount
)

func (h host) String() string { return fmt.Sprintf("host%d", h+1) }

func nicName(nic int) string { return fmt.Sprintf("nic%d", nic+1) }

// gateway and address give each NIC a subnet of its own, whose second byte names the host.
func (h host) gateway(nic int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(h), byte(nic), 1}) }
func (h host) address(nic int) netip.Addr { return h.gateway(nic).Next() }

// planLanes returns the lanes of both hosts, the lossy one first. The measured host
// sends totalRate, and receives as much.
func planLanes(defaults config.Config) (lanes []models.Lane) {
	const sends = nicCount*(nicCount-1) + scouts
	add := func(from host, out int, to host, in int) {
		port := defaults.Probes.Port
		lanes = append(lanes, models.Lane{
			ID: models.LaneID(len(lanes) + 1), Rate: (totalRate - lossyRate) / (sends - 1), Large: defaults.Large,
			From: models.Port{Node: from.String(), Name: nicName(out)}, To: models.Port{Node: to.String(), Name: nicName(in)},
			Flow: models.Flow{
				Src: netip.AddrPortFrom(from.address(out), port+1+uint16(len(lanes))), Dst: netip.AddrPortFrom(to.address(in), port), Protocol: models.ProtocolUDP,
			},
		})
	}
	for out := range nicCount {
		for step := 1; step < nicCount; step++ {
			add(measured, out, measured, (out+step)%nicCount)
		}
	}
	for i := range scouts {
		add(measured, i%nicCount, peer, (i+1)%nicCount)
		add(peer, i%nicCount, measured, (i+1)%nicCount)
	}
	lanes[0].Rate = lossyRate
	return lanes
}

// planFor gives a host the lanes that it sends or receives.
func planFor(h host, lanes []models.Lane) models.ProbePlan {
	name := h.String()
	return models.ProbePlan{Host: name, Set: slices.DeleteFunc(slices.Clone(lanes), func(l models.Lane) bool { return l.From.Node != name && l.To.Node != name })}
}
