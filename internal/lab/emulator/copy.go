package emulator

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	copySession    = 77
	copyFrameBytes = 192

	// MaxLateness is the longest that a CopyFault holds a copy back.
	MaxLateness = 50 * time.Millisecond
)

// A CopyFault is what goes wrong between a switch's pipeline and its stream. The zero
// CopyFault repairs.
type CopyFault struct {
	// Of the copies that are not lost, a share comes twice, and a share so late that others pass it.
	Loss, Duplicate, Reorder models.Share
}

// SpoilCopies replaces a switch's CopyFault, which outlasts a reboot.
func (f *Fabric) SpoilCopies(name string, fault CopyFault) {
	d := f.switches[name]
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spoiler.CopyFault = fault
}

type spoiler struct {
	CopyFault
	rand *rand.Rand
}

func (s spoiler) strikes(share models.Share) bool {
	return share > 0 && s.rand.Float64() < float64(share)
}

// pass calls send as often and as late as the fault has it.
func (s spoiler) pass(send func()) {
	if s.strikes(s.Loss) {
		return
	}
	times := 1
	if s.strikes(s.Duplicate) {
		times++
	}
	for range times {
		if s.strikes(s.Reorder) {
			time.AfterFunc(time.Duration(s.rand.Int64N(int64(MaxLateness))), send)
		} else {
			send()
		}
	}
}

// punt sends the copies of a watched frame.
func (d *device) punt(running *program, m *metadata, stage uint64, depth uint32, frame []byte) {
	fields := map[string]uint64{
		"stage": stage, "drop_reason": m.drop, "ingress_port": m.in, "egress_port": m.port, "rule": m.rule, "acl_rule": m.aclRule,
		"task": uint64(m.copied), "clashed": uint64(m.clashed), "packet": uint64(m.packet), "among": uint64(m.among), "queue_depth": uint64(depth),
		"timestamp": uint64(m.now.Sub(d.booted).Microseconds()), "length": uint64(len(frame)),
	}
	packet := &p4.PacketIn{Payload: frame[:min(len(frame), copyFrameBytes)]}
	for _, field := range running.packetIn {
		value := shortest(binary.BigEndian.AppendUint64(nil, fields[field.GetName()]))
		packet.Metadata = append(packet.Metadata, &p4.PacketMetadata{MetadataId: field.GetId(), Value: value})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for range d.copiesPerClone() {
		d.spoiler.pass(func() {
			select {
			case d.toCPU <- packet:
			default:
			}
		})
	}
}

// copiesPerClone counts the replicas of the copy session that reach the CPU.
func (d *device) copiesPerClone() (copies int) {
	session := d.sessions[copySession]
	if session == nil || len(d.streams[d.id]) == 0 {
		return 0
	}
	for _, replicas := range [][]*p4.Replica{session.GetReplicas(), d.hidden[copySession]} {
		for _, replica := range replicas {
			if replica.GetEgressPort() == blueprint.CPUPort { //nolint:staticcheck // Weft uses the older field
				copies++
			}
		}
	}
	return copies
}
