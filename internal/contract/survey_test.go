package contract

import (
	"math"
	"testing"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound"
)

func TestSamplesAndSurveys(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"samples all of a light load":                 samplesLightLoad,
		"samples a heavy load at its rate, and sums":  samplesHeavyLoad,
		"samples no probe, and no dropped packet":     samplesNoProbes,
		"meters samples":                              metersSamples,
		"copies a survey, and keeps it from any host": surveys,
		"keeps a flow pin under a partial divert":     pinsUnderDiverts,
	})
}

// sampleAt has Weft's client program the switch.
func (r *rig) sampleAt(rate models.Rate) {
	r.Helper()
	r.attach(func(_ *southbound.Target, config *southbound.Config) {
		r.copies = make(chan models.Copy, 1<<14)
		config.Copies, config.Probes = r.copies, models.ProbeSettings{Port: 9000, DSCP: 26, MirrorMask: 1}
	})
	forwarding := intent(1)
	forwarding.SampleRate, forwarding.Trunks = rate, []models.PortNumber{1, 2, 3, 4}
	r.mustApply(forwarding)
}

// decodedSoFar waits for the client's copies to fall quiet.
func (r *rig) decodedSoFar(atLeast int) (copies []models.Copy) {
	for range atLeast {
		copies = append(copies, receive(r.T, r.copies))
	}
	for {
		select {
		case copied := <-r.copies:
			copies = append(copies, copied)
		case <-time.After(quiet):
			return copies
		}
	}
}

func (r *rig) repeat(packet frame.Packet, times int) {
	data := r.encode(packet)
	for range times {
		r.cross(data)
	}
}

func samplesLightLoad(r *rig) {
	r.sampleAt(200)
	const packets = 16
	packet := packetTo("10.2.0.1", 1000)
	r.repeat(packet, packets-1)
	left := r.cross(r.encode(packet))
	r.wantFrame("a sampled packet", left.frame[14:], r.encode(routed(packet, gatewayMAC, gatewayMAC))[14:])
	copies := r.decodedSoFar(packets)
	for _, got := range copies {
		if got.Stands != 1 || got.Surveyed || got.Task != 0 || got.Flow != packet.Flow || got.In != hostPort || int(got.Out) != left.port || len(copies) != packets {
			r.Fatalf("of %d samples, one is %+v", len(copies), got)
		}
	}
}

func samplesHeavyLoad(r *rig) {
	const rate, packets = 100, 3000
	r.sampleAt(rate)
	began := time.Now()
	r.repeat(packetTo("10.2.0.1", 1000), packets)
	due := min(packets, rate*time.Since(began).Seconds())

	copies := r.decodedSoFar(1)
	var sum, variance float64
	for _, got := range copies {
		sum, variance = sum+got.Stands, variance+got.Stands*(got.Stands-1)
	}
	// The first window has none before it to go by, and yields up to 100.
	if taken := float64(len(copies)); taken < due/2 || taken > 1.5*due+130 {
		r.Errorf("%v samples were taken where %.0f were due", taken, due)
	}
	if math.Abs(sum-packets) > 5*math.Sqrt(variance) {
		r.Errorf("%d samples stand for %.0f ± %.0f packets, of %d", len(copies), sum, math.Sqrt(variance), packets)
	}
}

func samplesNoProbes(r *rig) {
	r.sampleAt(200)
	probe, expiring := toPort(packetTo("10.2.0.1", 1000), 9000), packetTo("10.2.0.1", 1000)
	expiring.HopLimit = 1
	r.repeat(probe, 10)
	r.wantDropped(map[string][]byte{"TTL": r.encode(expiring)})
	r.repeat(coloured(probe), 1)
	if copies := r.decodedSoFar(1); len(copies) != 1 || copies[0].Stands != 0 || copies[0].DSCP&1 == 0 {
		r.Errorf("want only the copy of the coloured probe; got %+v", copies)
	}
}

func metersSamples(r *rig) {
	r.program()
	r.mustWrite(p4.Update_INSERT, session(0))
	// No two packets share so short a window.
	r.mustWrite(p4.Update_MODIFY, r.meterOf("samples", 0, 1, 5),
		r.entry("settings is_ethernet=1 -> configure gateway_mac=1 salt=1 probe_port=9602 mirror_mask=1 period_mask=4 survey_window=1"))
	began := time.Now()
	r.repeat(packetTo("10.2.0.1", 1000), 40)
	r.wantBurst("samples", r.countCopies(5), 5, began)
}

func surveys(r *rig) {
	r.sampleAt(0)
	r.repeat(packetTo("10.2.0.1", 1000), 5)
	onward, home := packetTo("10.2.0.1", 1000), packetTo("10.1.0.9", 1000)
	survey := func(packet frame.Packet) {
		r.client.Inject(models.Injection{Switch: subject, Survey: true, Packet: 7, Size: 200, TTL: 64, Filter: lab.Stream{Flow: packet.Flow}.Filter()})
	}
	wantCopy := func(packet frame.Packet, port int) {
		r.Helper()
		copies := r.decodedSoFar(1)
		if got := copies[0]; len(copies) != 1 || !got.Surveyed || got.Stands != 0 || got.Task != 0 || got.DSCP != 26 ||
			got.Packet != 7 || got.Flow != packet.Flow || int(got.Out) != port {
			r.Errorf("want one copy of a survey out of port %d; got %+v", port, copies)
		}
	}

	taken := r.cross(r.encode(onward)).port
	survey(onward)
	if left := receive(r.T, r.out); left.port != taken || models.MAC(left.frame[6:]) != tag(0x0a, 0, 0, 7) {
		r.Errorf("the flow takes port %d, and its survey port %d, as %x", taken, left.port, left.frame)
	}
	wantCopy(onward, taken)

	survey(home)
	wantCopy(home, hostPort)
	home.SrcMAC = tag(0x0a, 0, 0, 7)
	spine, err := r.lab.Find("spine1", subject)
	r.must(err)
	r.lab.Send(spine.From, r.encode(home))
	wantCopy(home, hostPort)
	r.wantDropped(nil)
}

func pinsUnderDiverts(r *rig) {
	r.attach()
	const flows, pinned = 40, 1
	for revision, c := range []struct {
		weights []uint16
		stays   bool
	}{{[]uint16{1, 100, 100, 100}, true}, {[]uint16{1, 65535, 65535, 65535}, true}, {[]uint16{0, 1, 1, 1}, false}} {
		forwarding := intent(uint64(revision+1), models.Weighting{Weights: c.weights})
		for i := range flows {
			forwarding.FlowPins = append(forwarding.FlowPins, models.Pin{Flow: packetTo("10.2.0.1", 1000+i).Flow, Port: pinned})
		}
		r.mustApply(forwarding)
		for _, port := range r.ports("10.2.0.1", flows) {
			if (port == pinned) != c.stays {
				r.Fatalf("under the weights %v, a flow that is pinned to port %d took port %d", c.weights, pinned, port)
			}
		}
	}
}
