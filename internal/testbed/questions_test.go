package testbed_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func (s *story) wantAnswer(hosts string, since, until time.Time, want models.Blame) *weftv1.WhyResponse {
	s.Helper()
	answer, err := s.API.Why(s.Context(), &weftv1.WhyRequest{Hosts: []string{hosts}, Since: timestamppb.New(since), Until: timestamppb.New(until)})
	if s.must(err); answer.GetAnswer() != string(want) {
		s.Errorf("%s: want %s, got %v", hosts, want, answer)
	}
	return answer
}

func TestWasItTheNetwork(t *testing.T) {
	t.Parallel()
	// Two hosts on each of three leaves.
	tell(t, blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 3}, func(s *story) {
		s.serveUntilSteady()
		pause := func() time.Time {
			time.Sleep(3 * time.Second)
			return time.Now()
		}
		start, calm := pause(), pause()
		link := s.inject("leaf1", "spine1", lab.Fault{Loss: 0.2})
		s.named(link)
		steered := pause()
		s.named(s.inject("host4", "leaf2", lab.Fault{Loss: 0.5}))
		end := pause()
		s.must(s.Clear())
		s.steady()

		// The answers come from the store too.
		for range 2 {
			s.wantAnswer("host[1-6]", start, calm, models.BlameClean)
			if worst := s.wantAnswer("host[1,3]", start, end, models.BlameNetwork).GetHappenings(); len(worst) != 1 || worst[0].GetPlace() != link.String() {
				s.Errorf("%v", worst)
			}
			s.wantAnswer("host[1,3]", steered, end, models.BlameClean)
			s.wantAnswer("host[3,5-6]", start, end, models.BlameClean)
			if all := s.wantAnswer("host[1-4]", start, end, models.BlameHost).GetHappenings(); len(all) != 2 || all[1].GetSide() != string(models.BlameNetwork) {
				s.Errorf("%v", all)
			}
			s.wantText(s.wantAnswer("host[5-7]", start, calm, models.BlameNotCovered).GetGaps()[0], "no host called host7")
			s.wantText(s.wantAnswer("host5", start.Add(-time.Hour), calm, models.BlameNotCovered).GetGaps()[0], "part of the time")
			time.Sleep(time.Minute)
			s.must(s.Stop())
			stopped := time.Now()
			time.Sleep(time.Minute)
			s.serveUntilSteady()
			s.wantAnswer("host5", stopped, time.Now(), models.BlameNotCovered)
		}
	})
}

func (s *story) coverage() *weftv1.GetCoverageResponse {
	s.Helper()
	coverage, err := s.API.Coverage(s.Context())
	s.must(err)
	return coverage
}

func TestLanesCoverAndSeparateEveryLink(t *testing.T) {
	for _, spec := range []blueprint.Spec{{}, {Shape: "leaf-spine", Family: "dual"}, {Shape: "fat-tree", Pods: 3, Spines: 6, Leaves: 6}} {
		t.Run(spec.Shape, func(t *testing.T) {
			t.Parallel()
			tell(t, spec, func(s *story) {
				s.serveUntilSteady()
				time.Sleep(3 * time.Second)
				// Rotation can take a lane away, which the next look at the cover makes good.
				c := s.coverage()
				if c.GetSeparatedLinks() != c.GetLinks() {
					time.Sleep(1500 * time.Millisecond)
					c = s.coverage()
				}
				if c.GetSeparatedLinks() != c.GetLinks() || int(c.GetPinnedLanes()) > len(s.Fabric.Trunks()) || c.GetSteady().GetUsed() > 100.001 {
					s.Errorf("%v", c)
				}
				if spec.Shape == "" && (c.GetHostToHostLanes() > 0 || c.GetWatchedRoutes() != c.GetRoutes()) {
					s.Errorf("hosts with a NIC on every leaf need no other: %v", c)
				}
			})
		})
	}
}

func TestCoverageSaysWhatIsNotWatchedAndWhy(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 3}, func(s *story) {
		s.serveUntilSteady()
		down := s.inject("leaf1", "spine1", lab.Fault{Down: true})
		s.must(s.SetHost("host6", lab.HostStalled))
		kinds := func() map[string]string {
			kinds := map[string]string{}
			for _, gap := range s.coverage().GetGaps() {
				kinds[gap.GetPlace().GetName()] = gap.GetKind()
			}
			return kinds
		}
		time.Sleep(10 * time.Second)
		if got := kinds(); got[down.String()] != string(models.GapDown) || got["leaf3:eth4 -> host6:nic1"] != string(models.GapSilentAgent) {
			s.Errorf("%v", got)
		}
		s.until("the hub gives up on the agent", func() bool { return kinds()["host6:nic1 -> leaf3:eth4"] == string(models.GapNoAgent) })
	})
}
