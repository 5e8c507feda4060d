package contract

import (
	"encoding/binary"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	firstSwitch = 0xabc
	sampleAll   = "task0 protocol=17&0xff @1 -> sample first=0xabc run=1 budget=10000"

	mirrorBit, periodBit = 1, 4
	live, injected       = 0x06, 0x0a
)

// spinePort is at the far end of port 1.
var spinePort = models.Port{Node: "spine1", Name: "eth1"}

func TestTraceTasks(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"tag a packet, and restore it byte for byte":   tagsAndRestores,
		"believe no tag from a host":                   hostsCannotTag,
		"report a colour that was there, and leave it": clashes,
		"stop at the budget, until a new run":          budgets,
		"keep to their pace and their meter":           paces,
		"share a packet":                               sharedPacket,
		"count by period and port":                     counts,
		"let no injected packet reach a host":          injections,
	})
}

// programTracing sends everything for other leaves by port 1.
func (r *rig) programTracing(entries ...string) {
	r.Helper()
	r.program()
	r.mustWrite(p4.Update_MODIFY, r.entry("selector group=1 -> members 1*1"))
	r.mustWrite(p4.Update_INSERT, session(0))
	r.insert("trunk port=1 -> trust", fmt.Sprintf("trunk port=%d -> trust", blueprint.CPUPort))
	r.insert(entries...)
}

func tag(kind, counted, copied byte, packet uint32) models.MAC {
	return models.MAC(binary.BigEndian.AppendUint32([]byte{kind, counted<<4 | copied}, packet))
}

func routed(p frame.Packet, src, dst models.MAC) frame.Packet {
	p.SrcMAC, p.DstMAC, p.HopLimit = src, dst, p.HopLimit-1
	return p
}

func painted(p frame.Packet, bits uint8) frame.Packet {
	p.DSCP |= bits
	return p
}

func (r *rig) wantFrame(what string, got, want []byte) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantFields looks only at the fields that are wanted.
func (r *rig) wantFields(what string, got, want map[string]int) {
	r.Helper()
	maps.DeleteFunc(got, func(name string, _ int) bool { _, wanted := want[name]; return !wanted })
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("the copy of %s (-want +got):\n%s", what, diff)
	}
}

// fromSpine is cross for port 1.
func (r *rig) fromSpine(data []byte) emitted {
	r.Helper()
	r.lab.Send(spinePort, data)
	return receive(r.T, r.out)
}

// congested encodes a packet with its ECN bits set, and with the fields beside them in use.
func (r *rig) congested(p frame.Packet) []byte {
	decoded := gopacket.NewPacket(r.encode(p), layers.LayerTypeEthernet, gopacket.Default)
	link, _ := decoded.LinkLayer().(*layers.Ethernet)
	rest := gopacket.Payload(decoded.NetworkLayer().LayerPayload())
	if ip, is4 := decoded.NetworkLayer().(*layers.IPv4); is4 {
		ip.TOS, ip.Id = ip.TOS|3, 0xbeef
		return r.serialise(link, ip, rest)
	}
	ip, _ := decoded.NetworkLayer().(*layers.IPv6)
	ip.TrafficClass, ip.FlowLabel = ip.TrafficClass|3, 0xfedcb
	return r.serialise(link, ip, rest)
}

func tagsAndRestores(r *rig) {
	r.programTracing(
		"task0 src_port=1&0xffff @1 -> sample first=0xabc run=1 budget=100",
		"task1 src_port=2&0xffff @1 -> mark odd=1", "task2 src_port=3&0xffff @1 -> mark odd=0")
	serial := uint32(firstSwitch << 20)
	for far, near := range map[string]string{"10.2.0.1": "10.1.0.9", "fd00:2::1": "fd00:1::9"} {
		for _, c := range []struct {
			sourcePort            int
			dscp, colour          uint8
			counted, copied, uses byte
		}{
			{1, 26, mirrorBit, 1, 1, 2},
			{1, 63 &^ mirrorBit, mirrorBit, 1, 1, 2},
			{2, 63 &^ periodBit, periodBit, 2, 0, 0},
			{3, 0, 0, 4, 0, 0},
		} {
			out, in := packetTo(far, c.sourcePort), packetTo(near, c.sourcePort)
			out.DSCP, in.DSCP = c.dscp, c.dscp
			what, mark := fmt.Sprintf("%s with DSCP %d", out.Flow, c.dscp), tag(live, c.counted, c.copied, serial*uint32(c.copied))
			serial += uint32(c.uses)
			tagged := routed(painted(out, c.colour), mark, gatewayMAC)
			r.wantFrame(what+", at the first switch", r.cross(r.congested(out)).frame, r.congested(tagged))
			r.wantFrame(what+", on its way", r.fromSpine(r.congested(tagged)).frame, r.congested(routed(tagged, mark, gatewayMAC)))

			arriving, restored := painted(in, c.colour), r.congested(routed(in, gatewayMAC, hostMAC))
			arriving.SrcMAC = mark
			r.wantFrame(what+", at the last switch", r.fromSpine(r.congested(arriving)).frame, restored)
			r.wantFrame(what+", within one leaf", r.cross(r.congested(in)).frame, restored)
		}
	}
	if got := r.countCopies(16); got != 16 {
		r.Errorf("16 crossings of sampled packets made %d copies", got)
	}
}

func hostsCannotTag(r *rig) {
	r.programTracing()
	for dst, nextMAC := range map[string]models.MAC{"10.2.0.1": gatewayMAC, "10.1.0.9": hostMAC} {
		for _, kind := range []byte{live, injected} {
			forged := painted(packetTo(dst, 1), mirrorBit|periodBit)
			forged.SrcMAC = tag(kind, 0xf, 0x3, 1)
			r.wantFrame("a host's tag", r.cross(r.encode(forged)).frame, r.encode(routed(forged, gatewayMAC, nextMAC)))
		}
	}
	// Nor does a task take what another switch has let pass.
	r.insert(sampleAll)
	plain := packetTo("10.2.0.1", 1)
	r.wantFrame("a packet from a switch", r.fromSpine(r.encode(plain)).frame, r.encode(routed(plain, gatewayMAC, gatewayMAC)))
	if got := r.countCopies(0); got != 0 {
		r.Errorf("%d copies came", got)
	}
	r.wantCounts(nil)
}

func clashes(r *rig) {
	r.programTracing("task0 src_port=1&0xffff @1 -> sample first=1 run=1 budget=1", "task3 src_port=2&0xffff @1 -> mark odd=0")
	for clashed, packet := range map[int]frame.Packet{1: painted(packetTo("10.1.0.9", 1), mirrorBit), 8: painted(packetTo("10.1.0.9", 2), periodBit)} {
		r.wantFrame("a packet with the colour", r.cross(r.encode(packet)).frame, r.encode(routed(packet, gatewayMAC, hostMAC)))
		r.wantFields("a packet with the colour", r.fields(receive(r.T, r.primary.packets)), map[string]int{"task": 0, "clashed": clashed})
	}
	r.wantCounts(nil)
	if got := r.tagged(2); got != 1 {
		r.Errorf("after a clash, a budget of 1 took %d packets", got)
	}

	r.countCopies(1)
	r.mustWrite(p4.Update_MODIFY, r.meterOf("pace", 0, 1, 3))
	began := time.Now()
	for range 20 {
		r.cross(r.encode(painted(packetTo("10.2.0.1", 1), mirrorBit)))
	}
	r.wantBurst("reports of a clash", r.countCopies(3), 3, began)
}

// tagged sends packets, and returns how many of them a task took.
func (r *rig) tagged(packets int) (taken int) {
	for range packets {
		if got := r.cross(r.encode(packetTo("10.2.0.1", 1))).frame; got[6] == live {
			taken++
		} else {
			r.wantFrame("a packet that no task took", got, r.encode(routed(packetTo("10.2.0.1", 1), gatewayMAC, gatewayMAC)))
		}
	}
	return taken
}

// wantBurst is for a meter with a rate of 1.
func (r *rig) wantBurst(what string, got, burst int, began time.Time) {
	r.Helper()
	if got < burst || got > burst+int(time.Since(began).Seconds()+0.5) {
		r.Errorf("%d %s, with a burst of %d", got, what, burst)
	}
}

func budgets(r *rig) {
	const task = "task2 protocol=17&0xff @1 -> sample first=1 "
	r.programTracing()
	for _, step := range []struct {
		kind   p4.Update_Type
		params string
		want   int
	}{
		{p4.Update_INSERT, "run=0xfffffffe budget=3", 3},
		{p4.Update_DELETE, "run=0xfffffffe budget=3", 0},
		{p4.Update_INSERT, "run=0xfffffffe budget=3", 0},
		{p4.Update_MODIFY, "run=0xfffffffe budget=5", 2},
		{p4.Update_MODIFY, "run=2 budget=4", 4},
	} {
		r.mustWrite(step.kind, r.entry(task+step.params))
		if got := r.tagged(8); got != step.want {
			r.Errorf("after %v with %s, the task took %d packets, want %d", step.kind, step.params, got, step.want)
		}
	}
	if got := r.write(p4.Update_INSERT, r.entry("task2 protocol=6&0xff @1 -> mark odd=0"))[0]; got != codes.Unknown {
		r.Errorf("a second rule for one task gets %v", got)
	}
}

func paces(r *rig) {
	r.programTracing("task1 protocol=17&0xff @1 -> sample first=1 run=1 budget=25")
	began := time.Now()
	r.mustWrite(p4.Update_MODIFY, r.meterOf("pace", 1, 1, 5), r.meterOf("copies", 2, 1, 2), r.meterOf("copies", 0, 1, 1))
	taken := r.tagged(20)
	r.wantBurst("packets were taken", taken, 5, began)
	r.wantBurst("copies came", r.countCopies(2), 2, began)

	// What the pace held back cost no budget, and the meter holds back no news of a drop.
	r.mustWrite(p4.Update_MODIFY, r.meterOf("pace", 1, 1000, 1000))
	for range 30 {
		r.lab.Send(hostNIC, r.encode(packetTo("10.9.0.1", 1)))
	}
	if got := r.countCopies(25 - taken); got != 25-taken {
		r.Errorf("%d drops were reported, with %d of the budget left", got, 25-taken)
	}

	r.mustWrite(p4.Update_MODIFY, r.meterOf("pace", 1, 1, 1), r.entry("task1 protocol=17&0xff @1 -> mark odd=1"))
	if got := r.tagged(10); got != 10 {
		r.Errorf("a task that counts took %d of 10 packets", got)
	}
}

func sharedPacket(r *rig) {
	r.programTracing(
		"task0 src_port=1&0xffff @1 -> sample first=0xabc run=1 budget=1", "task1 src_port=2&0xffff @1 -> sample first=0xabc run=1 budget=9",
		"task2 protocol=17&0xff @1 -> mark odd=1", "task3 @1 -> sample first=0xabc run=1 budget=9")
	out, in := packetTo("10.2.0.1", 1), packetTo("10.1.0.9", 1)
	for i, copied := range []byte{0b1001, 0b1000} {
		mark := tag(live, copied|0b0100, copied, firstSwitch<<20|uint32(i))
		r.wantFrame("a shared packet", r.cross(r.encode(out)).frame, r.encode(routed(painted(out, mirrorBit|periodBit), mark, gatewayMAC)))
		arriving := painted(in, mirrorBit|periodBit)
		arriving.SrcMAC = mark
		r.wantFrame("a shared packet's end", r.fromSpine(r.encode(arriving)).frame, r.encode(routed(in, gatewayMAC, hostMAC)))
		all := r.copiesSoFar(2)
		for _, got := range all {
			r.wantFields("a shared packet", got, map[string]int{"task": int(copied), "packet": firstSwitch<<20 | i})
		}
		if len(all) != 2 {
			r.Errorf("two crossings made %d copies", len(all))
		}
	}
	want := map[cell]int64{}
	for task, packets := range map[int64]int64{0: 1, 2: 2, 3: 2} {
		for _, counter := range []string{"received", "queued", "sent"} {
			want[cell{counter, task, 1, 1}], want[cell{counter, task, 1, hostPort}] = packets, packets
		}
	}
	r.wantCounts(want)
}

type cell struct {
	Counter            string
	Task, Period, Port int64
}

// wantCounts reads the cells of every task at some ports, in one request.
func (r *rig) wantCounts(want map[cell]int64) {
	r.Helper()
	var cells []cell
	var queries []*p4.Entity
	for _, counter := range []string{"received", "queued", "sent"} {
		id := find(r, r.config.GetP4Info().GetCounters(), counter).GetPreamble().GetId()
		for half := range int64(2 * models.MaxTraces) {
			for _, port := range []int64{0, 1, 2, hostPort, blueprint.CPUPort, 511} {
				cells = append(cells, cell{counter, half / 2, half % 2, port})
				queries = append(queries, &p4.Entity{Entity: &p4.Entity_CounterEntry{CounterEntry: &p4.CounterEntry{CounterId: id, Index: &p4.Index{Index: half<<9 | port}}}})
			}
		}
	}
	got, answers := map[cell]int64{}, r.read(queries...)
	for i, answer := range answers {
		entry := answer.GetCounterEntry()
		if entry.GetIndex().GetIndex() != queries[i].GetCounterEntry().GetIndex().GetIndex() {
			r.Fatalf("%v was answered with %v", queries[i], answer)
		}
		if packets := entry.GetData().GetPacketCount(); packets != 0 {
			got[cells[i]] = packets
		}
	}
	if len(answers) != len(queries) || !maps.Equal(got, want) {
		r.Errorf("%d answers to %d queries (-want +got):\n%s", len(answers), len(queries), cmp.Diff(want, got))
	}
}

func counts(r *rig) {
	const task = "task1 src_port=1&0xffff @1"
	r.programTracing(task + " -> mark odd=0")
	send := func(dst string, packets int) {
		for range packets {
			r.cross(r.encode(packetTo(dst, 1)))
		}
	}
	send("10.2.0.1", 3)
	r.mustWrite(p4.Update_MODIFY, r.entry(task+" -> mark odd=1"))
	r.lab.Send(hostNIC, r.encode(packetTo("10.9.0.1", 1)))
	send("fd00:2::1", 5)
	send("10.1.0.9", 2)
	r.cross(r.encode(packetTo("10.2.0.1", 2)))

	// A packet that is under way keeps its period, and is counted with no rule.
	r.mustWrite(p4.Update_DELETE, r.entry(task))
	late := packetTo("10.1.0.9", 1)
	late.SrcMAC = tag(live, 2, 0, 0)
	r.fromSpine(r.encode(late))
	r.wantCounts(map[cell]int64{
		{"received", 1, 0, hostPort}: 3, {"queued", 1, 0, 1}: 3, {"sent", 1, 0, 1}: 3,
		{"received", 1, 1, hostPort}: 8, {"queued", 1, 1, 1}: 5, {"sent", 1, 1, 1}: 5,
		{"queued", 1, 1, hostPort}: 2, {"sent", 1, 1, hostPort}: 2,
		{"received", 1, 0, 1}: 1, {"queued", 1, 0, hostPort}: 1, {"sent", 1, 0, hostPort}: 1,
	})
	if got := r.countCopies(0); got != 0 {
		r.Errorf("counting made %d copies", got)
	}
	r.must(r.push(deviceID, r.primary))
	r.wantCounts(nil)
}

func injections(r *rig) {
	r.programTracing(sampleAll)
	mark := tag(injected, 2, 2, 77)
	made := func(dst string) frame.Packet {
		p := painted(packetTo(dst, 1), mirrorBit)
		p.SrcMAC = mark
		return p
	}
	inject := func(by *controller, dst string) {
		r.must(by.stream.Send(&p4.StreamMessageRequest{Update: &p4.StreamMessageRequest_Packet{Packet: &p4.PacketOut{Payload: r.encode(made(dst))}}}))
	}
	wantCopy := func(what string, stage models.Stage, in, out int) {
		r.Helper()
		r.wantFields(what, r.fields(receive(r.T, r.primary.packets)), map[string]int{
			"stage": int(stage), "ingress_port": in, "egress_port": out, "task": 2, "clashed": 0, "packet": 77, "length": len(r.encode(made("10.2.0.1"))),
		})
	}
	inject(r.primary, "10.2.0.1")
	r.wantFrame("an injected packet", receive(r.T, r.out).frame, r.encode(routed(made("10.2.0.1"), mark, gatewayMAC)))
	wantCopy("a packet for another leaf", models.StageEgress, blueprint.CPUPort, 1)
	inject(r.primary, "10.9.0.1")
	wantCopy("a packet with no route", models.StageIngress, blueprint.CPUPort, 0)
	inject(r.primary, "10.1.0.9")
	wantCopy("a packet for a host", models.StageEgress, blueprint.CPUPort, hostPort)
	r.lab.Send(spinePort, r.encode(made("10.1.0.9")))
	wantCopy("another switch's packet for a host", models.StageEgress, 1, hostPort)

	backup := r.bid(deviceID, &p4.Uint128{Low: 1})
	r.wantStanding(backup, codes.AlreadyExists)
	inject(backup, "10.2.0.1")
	r.wantDropped(nil)
	r.wantCounts(map[cell]int64{
		{"received", 1, 0, blueprint.CPUPort}: 3, {"received", 1, 0, 1}: 1,
		{"queued", 1, 0, 1}: 1, {"sent", 1, 0, 1}: 1, {"queued", 1, 0, hostPort}: 2, {"sent", 1, 0, hostPort}: 2,
	})
}
