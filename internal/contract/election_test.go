package contract

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound"
)

func TestObserversAndTerms(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"an observer leaves the primary and the tables alone": observesOnly,
		"an observer pushes no pipeline":                      observesEmptySwitch,
		"a deposed term cannot write":                         deposed,
		"a late bid does not outbid a higher term":            bidsTooLate,
		"whoever does not lead neither bids nor writes":       asksWhetherLeading,
		"an edit under the primary's own id is put right":     repairsUnseenEdit,
	})
}

var drained = models.Weighting{Weights: []uint16{0, 1, 1, 1}}

func observing(_ *southbound.Target, config *southbound.Config) { config.ReadOnly = true }

func inTerm(term uint64) adjustment {
	return func(_ *southbound.Target, config *southbound.Config) { config.Term = term }
}

func (r *rig) wantNoDivert() {
	r.Helper()
	time.Sleep(quiet)
	if diverts := r.read(r.entry("divert")); len(diverts) != 0 {
		r.Errorf("the switch was written to: %v", diverts)
	}
}

func observesOnly(r *rig) {
	detach := r.attach()
	r.mustApply(intent(1))
	detach()
	// Any bid would beat this one, once the stream before it has gone.
	r.primary = r.bid(deviceID, &p4.Uint128{Low: 1})
	for receive(r.T, r.primary.standing).GetStatus().GetCode() != int32(codes.OK) {
		continue
	}

	r.attach(observing)
	r.client.Apply(intent(2, drained))
	if !r.awaitSession(models.SessionUp).Routing {
		r.Error("a programmed switch was seen as empty")
	}
	r.wantNoDivert()
	r.insert("route_v4 dst=10.9.0.1/32 -> no_route")
}

func observesEmptySwitch(r *rig) {
	r.attach(observing)
	r.client.Apply(intent(1))
	if r.awaitSession(models.SessionUp).Routing {
		r.Error("an empty switch was seen as programmed")
	}
	time.Sleep(quiet)
	_, err := r.api.GetForwardingPipelineConfig(r.Context(), &p4.GetForwardingPipelineConfigRequest{DeviceId: deviceID})
	r.wantCode(err, codes.FailedPrecondition)
	r.wantStanding(r.bid(deviceID, &p4.Uint128{Low: 1}), codes.OK)
}

func deposed(r *rig) {
	r.attach(inTerm(7))
	r.mustApply(intent(1))
	old, oldEvents := r.client, r.events
	detach := r.attach(inTerm(8))
	if updates := r.mustApply(intent(1)); updates != 0 {
		r.Errorf("taking over made %d updates", updates)
	}
	old.Apply(intent(2, drained))
	r.events = oldEvents
	if cause := r.awaitSession(models.SessionNotPrimary).Cause; !strings.Contains(cause, "term 7 has been deposed by term 8") {
		r.Errorf("the cause is %q", cause)
	}

	// The switch forgets term 8 now, and would take any bid.
	detach()
	for range len(r.events) {
		<-r.events
	}
	r.awaitSession(models.SessionNotPrimary)
	r.awaitSession(models.SessionNotPrimary)
	r.wantNoDivert()
}

func bidsTooLate(r *rig) {
	r.primary = r.bid(deviceID, &p4.Uint128{High: 8})
	r.wantStanding(r.primary, codes.OK)
	r.program()
	for _, term := range []uint64{0, 7} {
		r.attach(inTerm(term))
		r.client.Apply(intent(1))
		r.awaitSession(models.SessionNotPrimary)
		r.awaitSession(models.SessionNotPrimary)
	}
	r.insert("route_v4 dst=10.9.0.1/32 -> no_route")
}

func asksWhetherLeading(r *rig) {
	var leading atomic.Bool
	other := r.bid(deviceID, &p4.Uint128{Low: 1})
	r.wantStanding(other, codes.OK)
	r.attach(inTerm(7), func(_ *southbound.Target, config *southbound.Config) { config.Leading = leading.Load })
	r.awaitSession(models.SessionNotPrimary)
	r.must(r.push(deviceID, other))

	leading.Store(true)
	r.mustApply(intent(1))
	leading.Store(false)
	r.client.Apply(intent(2, drained))
	r.awaitSession(models.SessionNotPrimary)
	r.wantNoDivert()
}

// The switch tells a backup the primary's election id, and takes a write from whoever gives
// that. The session then goes on as if nothing had happened.
func repairsUnseenEdit(r *rig) {
	r.attach(inTerm(7))
	r.mustApply(intent(1, models.Weighting{Match: leaf2, Weights: drained.Weights}))
	r.primary = &controller{election: receive(r.T, r.bid(deviceID, &p4.Uint128{Low: 1}).standing).GetElectionId()}
	r.mustWrite(p4.Update_DELETE, r.read(r.entry("detour"))...)

	// This needs the same detour, which the client last saw in place.
	if written := r.apply(intent(2, drained)); !written.Repaired || written.Failure != "" || len(r.read(r.entry("detour"))) != 1 {
		r.Errorf("got %+v", written)
	}
}
