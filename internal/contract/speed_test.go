package contract

import (
	"context"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound"
)

func TestSpeeds(t *testing.T) {
	onRigs(t, map[string]func(*rig){"a port queues, delays and drops at its speed, and reports it": portSpeeds})
}

func portSpeeds(r *rig) {
	r.program()
	r.insert("route_v4 dst=10.9.0.1/32 -> to_host port=1 mac=1")
	cable, err := r.lab.Find(subject, "spine1")
	r.must(err)
	r.attach(func(_ *southbound.Target, config *southbound.Config) { config.ReadOnly = true })
	r.awaitSpeed(cable.From, 100e9)
	for _, c := range []struct{ set, reported models.BitRate }{{10e6, 10e6}, {1e6, 0}} {
		untold, err := r.lab.SetSpeed(cable, c.set)
		if err != nil || (len(untold) == 2) != (c.reported == 0) {
			r.Fatalf("at %s: %v need it in the config; %v", c.set, untold, err)
		}
		r.awaitSpeed(cable.From, c.reported)
	}

	// Each takes 10 ms.
	const packets, size, each = 150, 1250, 10 * time.Millisecond
	before, began, data := r.lab.Counters(cable.From), time.Now(), r.sized(packetTo("10.9.0.1", 1), size-14)
	for range packets {
		r.lab.Send(hostNIC, data)
		time.Sleep(each / 10)
	}
	sending := time.Since(began)
	var arrived, dropped uint64
	for deadline := began.Add(patience); arrived+dropped < packets && time.Now().Before(deadline); time.Sleep(each) {
		arrived, dropped = uint64(len(r.out)), r.lab.Counters(cable.From).QueueDrops-before.QueueDrops
	}
	// BMv2's bucket lets two through at once, and LLDP may take a place.
	took, most := time.Since(began), blueprint.QueuePackets+uint64(sending/each)+4
	if arrived < blueprint.QueuePackets-1 || arrived > most || took < time.Duration(arrived-3)*each || arrived+dropped < packets ||
		r.lab.Counters(cable.From).OutDiscards-before.OutDiscards != dropped {
		r.Errorf("of %d packets sent in %s, %d arrived in %s, and %d were counted as dropped", packets, sending, arrived, took, dropped)
	}
}

func (r *rig) awaitSpeed(port models.Port, want models.BitRate) {
	r.Helper()
	await(r, func(inventory models.Inventory) bool {
		return inventory.Ports[0].Name == port.Name && inventory.Ports[0].Speed == want
	})
}

func TestLoadsShareASlowLink(t *testing.T) { onScenes(t, []scenario{{"two flows", sharedLink}}) }

func sharedLink(s *scene) {
	const speed = 4e6
	var flows []models.Flow
	for _, from := range []string{"host1", "host2"} {
		stream, err := s.bed.Aim(lab.Stream{}, from, "host3")
		s.must(err)
		flows = append(flows, stream.Flow)
	}
	cable, err := s.bed.Find("leaf2", "host3")
	s.must(err)
	_, err = s.bed.SetSpeed(cable, speed)
	s.must(err)
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Second)
	defer cancel()
	count, err := s.bed.Load(ctx, lab.Load{Chosen: flows, Rate: speed})
	s.must(err)
	var crossings int
	for _, link := range count.Links {
		crossings += link.Flows
	}
	if sum := count.Flows[0].Rate + count.Flows[1].Rate; sum < 0.7*speed || sum > 1.02*speed || count.Slowest().Rate < sum/4 || crossings != 4 {
		s.Errorf("two flows into a link of 4 Mb/s: %+v", count)
	}
}
