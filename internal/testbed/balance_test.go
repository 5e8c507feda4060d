package testbed_test

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/lab/workload"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	// Slow links keep the packets few.
	slowSpeed models.BitRate = 2e6
	// Each flow can have a spine to itself, with one to spare.
	racked = 3
)

func slowLab() lab.Options {
	return lab.Options{Speed: slowSpeed, Spec: blueprint.Spec{Shape: "leaf-spine", Leaves: 2, Spines: racked + 1, Hosts: racked}}
}

// colliding returns a flow from each host of leaf1 to its like on leaf2, all by way of spine1.
func (s *story) colliding() (flows []models.Flow) {
	s.Helper()
	for i := range racked {
		address := func(host, port int) netip.AddrPort {
			return netip.AddrPortFrom(s.Fabric.Hosts[host].NICs[0].Addresses[0].Addr(), uint16(port))
		}
		var tried []models.Flow
		for port := range 40 {
			tried = append(tried, models.Flow{Src: address(i, 50000+port), Dst: address(racked+i, 9), Protocol: models.ProtocolUDP})
		}
		flows = append(flows, tried[slices.IndexFunc(s.trace(tried), func(j lab.Journey) bool { return j.Links[1].To.Node == "spine1" })])
	}
	return flows
}

// load runs a job until it is stopped, which it must be before the story ends.
func (s *story) load(load lab.Load) (_ *lab.Job, stop func()) {
	s.Helper()
	job, err := s.NewJob(load)
	s.must(err)
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { job.Run(ctx) })
	return job, func() {
		cancel()
		running.Wait()
	}
}

func counted(job *lab.Job, over time.Duration) lab.LoadCount {
	job.Count()
	time.Sleep(over)
	return job.Count()
}

// uplinks returns the one that each flow took last. It is zero for a flow that took none.
func uplinks(count lab.LoadCount) []models.Link {
	links := make([]models.Link, len(count.Flows))
	for i, flow := range count.Flows {
		if len(flow.Path) > 0 {
			links[i] = flow.Path[0]
		}
	}
	return links
}

// apart waits until no link carries two flows, by the lab's count.
func (s *story) apart(job *lab.Job, within time.Duration) []models.Link {
	s.Helper()
	for deadline := time.Now().Add(within); ; {
		count := counted(job, 500*time.Millisecond)
		if count.Slowest().Rate > 0 && !slices.ContainsFunc(count.Links, func(l lab.LinkCount) bool { return l.Flows > 1 }) {
			return uplinks(count)
		}
		if time.Now().After(deadline) {
			s.Fatalf("after %s the flows take %v; the controller says %v", within, uplinks(count), s.balance())
		}
	}
}

func (s *story) balance() *weftv1.GetBalanceResponse {
	s.Helper()
	balance, err := s.API.Balance(s.Context(), &weftv1.GetBalanceRequest{Limit: 1})
	s.must(err)
	return balance
}

// flowPins counts those that leaf1 holds.
func (s *story) flowPins() (pins int) {
	s.Helper()
	entries, err := s.Tables("leaf1")
	s.must(err)
	table := s.tableID("weft_flow_pin")
	for _, entry := range entries {
		if entry.GetTableId() == table {
			pins++
		}
	}
	return pins
}

// forwardingWrites counts, from now on, the writes to all tables but the probes' pins.
func (s *story) forwardingWrites() *atomic.Int64 {
	s.Helper()
	writes, probes := new(atomic.Int64), s.tableID("weft_probe_pin")
	s.must(s.SetHooks(emulator.Hooks{Wrote: func(w emulator.Write) {
		if w.Update.GetEntity().GetTableEntry().GetTableId() != probes {
			writes.Add(1)
		}
	}}))
	return writes
}

func (s *story) tableID(name string) uint32 {
	s.Helper()
	config, err := pipeline.Config()
	s.must(err)
	tables := config.GetP4Info().GetTables()
	return tables[slices.IndexFunc(tables, func(t *p4config.Table) bool { return t.GetPreamble().GetName() == name })].GetPreamble().GetId()
}

func TestCollidingFlowsArePinnedApartUntilTheyEnd(t *testing.T) {
	tellWith(t, slowLab(), func(s *story) {
		s.Config.Balance.Linger = 10 * time.Second
		s.serveUntilSteady()
		flows := s.colliding()
		_, err := s.API.Freeze(s.Context(), &weftv1.FreezeRequest{Reason: "test"})
		s.must(err)
		job, stop := s.load(lab.Load{Chosen: flows})
		defer stop()
		before := counted(job, 5*time.Second)
		found, err := s.API.Flows(s.Context(), &weftv1.ListFlowsRequest{})
		s.must(err)
		if balance := s.balance(); len(found.GetFlows()) != racked || len(balance.GetCollisions()) == 0 || before.Slowest().Rate > slowSpeed/racked*1.1 {
			s.Fatalf("while frozen, the slowest flow has %s; the controller has found %v, and says %v", before.Slowest().Rate, found, balance)
		}

		_, err = s.API.Unfreeze(s.Context(), &weftv1.UnfreezeRequest{Reason: "test"})
		s.must(err)
		placed := s.apart(job, 10*time.Second)
		time.Sleep(10 * time.Second) // for the flows to take up the room
		if after := counted(job, 2*time.Second); after.Slowest().Rate < 0.9*slowSpeed || !slices.Equal(uplinks(after), placed) || s.flowPins() != racked-1 {
			s.Errorf("with %d pins, the slowest flow has %s; they were placed on %v, and take %v", s.flowPins(), after.Slowest().Rate, placed, uplinks(after))
		}

		writes := s.forwardingWrites()
		s.must(s.Stop())
		s.serveUntilSteady()
		if after := counted(job, 12*time.Second); writes.Load() != 0 || !slices.Equal(uplinks(after), placed) {
			s.Errorf("a restart made %d writes, and moved the flows from %v to %v", writes.Load(), placed, uplinks(after))
		}

		stop()
		time.Sleep(9 * time.Second)
		lingering := s.flowPins()
		if time.Sleep(4 * time.Second); lingering != racked-1 || s.flowPins() != 0 {
			s.Errorf("of the pins that linger for 10 s, %d are left after 9 s and %d after 13 s", lingering, s.flowPins())
		}
	})
}

func TestPinsYieldAtOnce(t *testing.T) {
	for name, takeAway := range map[string]func(*story, models.Link){
		"to a pulled cable": func(s *story, link models.Link) { s.must(s.Inject(link, lab.Fault{Down: true})) },
		"to a drain": func(s *story, link models.Link) {
			targets := &weftv1.Targets{Cables: []*weftv1.Port{{Node: link.From.Node, Port: link.From.Name}}}
			_, err := s.API.Drain(s.Context(), &weftv1.DrainRequest{Targets: targets, Owner: "test", Reason: "test"})
			s.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellWith(t, slowLab(), func(s *story) {
				s.serveUntilSteady()
				job, stop := s.load(lab.Load{Chosen: s.colliding()})
				defer stop()
				placed := s.apart(job, 10*time.Second)
				// The far cable of a pinned flow is one that its leaf has to be told of.
				far, err := s.Find(placed[slices.IndexFunc(placed, func(l models.Link) bool { return l.To.Node != "spine1" })].To.Node, "leaf2")
				s.must(err)
				takeAway(s, far)
				time.Sleep(500 * time.Millisecond)
				onIt := func(l models.Link) bool { return l.To.Node == far.From.Node }
				if now := uplinks(counted(job, 500*time.Millisecond)); slices.ContainsFunc(now, onIt) {
					s.Errorf("half a second after %s was taken away, the flows take %v", far, now)
				}
				s.apart(job, 15*time.Second)
			})
		})
	}
}

func TestAJobsRhythmMovesNothing(t *testing.T) {
	tellWith(t, slowLab(), func(s *story) {
		s.serveUntilSteady()
		job, stop := s.load(lab.Load{Chosen: s.colliding(), On: 2 * time.Second, Off: 3 * time.Second})
		defer stop()
		placed := s.apart(job, 20*time.Second)
		writes := s.forwardingWrites()
		if later := uplinks(counted(job, 40*time.Second)); writes.Load() != 0 || !slices.Equal(later, placed) {
			s.Errorf("an on-off job led to %d more writes; its flows were placed on %v, and take %v", writes.Load(), placed, later)
		}
	})
}

func TestSlowedCableGetsLessOfManySmallFlows(t *testing.T) {
	tellWith(t, lab.Options{Speed: 100e6, Spec: blueprint.Spec{Shape: "leaf-spine", Leaves: 2, Spines: 2, Hosts: 2}}, func(s *story) {
		s.serveUntilSteady()
		job, stop := s.load(lab.Load{Pattern: workload.SmallFlows, Rate: 28e3, Seed: 1})
		defer stop()
		slowed, err := s.Find("leaf1", "spine1")
		s.must(err)
		share := func() float64 {
			var on, all uint64
			for _, l := range counted(job, time.Second).Links {
				if l.Link.From.Node == "leaf1" {
					all += l.Bytes
				}
				if l.Link == slowed {
					on += l.Bytes
				}
			}
			return float64(on) / float64(all)
		}
		before := share()
		_, err = s.SetSpeed(slowed, 10e6)
		s.must(err)
		time.Sleep(20 * time.Second) // it is 70% full, and that must be seen to last
		if after := share(); before < 0.4 || after < 0.04 || after > 0.15 || s.flowPins() != 0 {
			s.Errorf("a cable with an eleventh of the capacity went from %.2f of the bytes to %.2f; the controller says %v", before, after, s.balance())
		}
	})
}
