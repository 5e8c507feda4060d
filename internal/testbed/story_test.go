package testbed_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const patience = time.Minute

// A story is the whole product, real gRPC and real agents included, on an
// emulated fabric in virtual time.
type story struct {
	*testing.T
	*testbed.Testbed
}

// tell runs a story from a lab that has no controller yet.
func tell(t *testing.T, spec blueprint.Spec, plot func(*story)) {
	t.Helper()
	tellWith(t, lab.Options{Spec: spec}, plot)
}

func tellWith(t *testing.T, options lab.Options, plot func(*story)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &story{T: t}
		options.Dir, options.Seed, options.Network = t.TempDir(), 1, &socket.Memory{}
		var err error
		s.Testbed, err = testbed.Start(t.Context(), options)
		s.must(err)
		defer func() { s.must(s.Close()) }()
		plot(s)
	})
}

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *story) serve() { s.Serve(s.Context(), slog.New(slog.NewTextHandler(s.Output(), nil))) }

func (s *story) serveUntilSteady() {
	s.Helper()
	s.serve()
	s.steady()
}

func (s *story) steady() {
	s.Helper()
	s.must(s.AwaitSteady(s.Context(), patience))
}

func (s *story) until(what string, holds func() bool) {
	s.Helper()
	s.must(s.Await(s.Context(), patience, what, func(context.Context) (bool, error) { return holds(), nil }))
}

func (s *story) inject(from, to string, fault lab.Fault) models.Link {
	s.Helper()
	link, err := s.Find(from, to)
	s.must(err)
	s.must(s.Inject(link, fault))
	return link
}

func (s *story) status() *weftv1.GetStatusResponse {
	s.Helper()
	status, err := s.API.Status(s.Context())
	s.must(err)
	return status
}

func (s *story) switchStatus(name string) *weftv1.SwitchStatus {
	switches := s.status().GetSwitches()
	return switches[slices.IndexFunc(switches, func(sw *weftv1.SwitchStatus) bool { return sw.GetName() == name })]
}

func (s *story) incidents(closedToo bool) []*weftv1.Incident {
	s.Helper()
	incidents, err := s.API.Incidents(s.Context(), &weftv1.ListIncidentsRequest{IncludeClosed: closedToo})
	s.must(err)
	return incidents
}

// named waits for an open incident on a link, and for the writes that follow.
func (s *story) named(link models.Link) (incident *weftv1.Incident) {
	s.Helper()
	s.until(link.String()+" is named", func() bool {
		open := s.incidents(false)
		i := slices.IndexFunc(open, func(i *weftv1.Incident) bool {
			return testbed.LinkOf(i) == link || i.GetKind() == "down" && testbed.LinkOf(i) == link.Reverse()
		})
		if i >= 0 {
			incident = open[i]
		}
		return incident.GetAction() != "" && s.status().GetConverged()
	})
	return incident
}

// wantIncidents counts those that have ever been opened.
func (s *story) wantIncidents(want int) {
	s.Helper()
	if got := s.incidents(true); len(got) != want {
		s.Errorf("there have been %d incidents, want %d: %v", len(got), want, got)
	}
}

func (s *story) wantText(got string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			s.Errorf("%q does not say %q", got, part)
		}
	}
}

func (s *story) trace(flows []models.Flow) []lab.Journey {
	s.Helper()
	journeys, err := s.Trace(s.Context(), flows)
	s.must(err)
	return journeys
}

// wantCarried checks that all traffic arrives, and none by way of the links.
func (s *story) wantCarried(avoiding ...models.Link) {
	s.Helper()
	for _, journey := range s.trace(s.Flows(600)) {
		if !journey.Delivered || slices.ContainsFunc(journey.Links, func(l models.Link) bool { return slices.Contains(avoiding, l) }) {
			s.Fatalf("a packet went %v (delivered: %v)", journey.Links, journey.Delivered)
		}
	}
}

func (s *story) updates() (total uint64) {
	for _, sw := range s.status().GetSwitches() {
		total += sw.GetUpdates()
	}
	return total
}
