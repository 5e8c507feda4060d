package northbound_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// remembering is a source whose core knows the switches a and b, and has taken no step.
func remembering(memory models.Memory) northbound.Source {
	config := controller.Config{Switches: []controller.Switch{{Name: "a"}, {Name: "b"}}}
	return northbound.Source{Read: reading(controller.New(config, memory, time.Now()))}
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	a, b, later := []models.Place{{Node: "a"}}, []models.Place{{Link: models.Link{From: models.Port{Node: "c"}, To: models.Port{Node: "b"}}}}, time.Now().Add(time.Hour)
	_, api := only(t, remembering(models.Memory{
		Plans: []models.Plan{{ID: 1, State: models.PlanApplied, Hold: 1}, {ID: 3, State: models.PlanStale, Incident: 1}, {ID: 4, State: models.PlanRejected, Incident: 1}},
		Holds: []models.Hold{
			{ID: 1, State: models.HoldEnded, Places: a}, {ID: 2, State: models.HoldDrained, Places: a, Owner: "ann"}, {ID: 3, State: models.HoldInUse, Places: b},
		},
		Windows: []models.Window{{ID: 1, Places: a, Until: time.Now()}, {ID: 2, Places: a, Until: later}, {ID: 3, Places: b, Owner: "ann", Until: later}},
	}))
	plans := func(r *weftv1.ListPlansRequest) string {
		return listed((*weftv1.Plan).GetId)(api.Plans(t.Context(), r))
	}
	holds := func(r *weftv1.ListHoldsRequest) string {
		return listed((*weftv1.Hold).GetId)(api.Holds(t.Context(), r))
	}
	windows := func(r *weftv1.ListWindowsRequest) string {
		return listed((*weftv1.Window).GetId)(api.Windows(t.Context(), r))
	}
	for i, c := range [][2]string{
		{plans(&weftv1.ListPlansRequest{PageSize: 1}), "[1 3 4]"},
		{plans(&weftv1.ListPlansRequest{States: []string{"applied", "rejected"}}), "[1 4]"},
		{plans(&weftv1.ListPlansRequest{Incident: 1}), "[3 4]"},
		{plans(&weftv1.ListPlansRequest{Hold: 1}), "[1]"},
		{plans(&weftv1.ListPlansRequest{States: []string{""}}), "InvalidArgument"},
		{holds(nil), "[2 3]"},
		{holds(&weftv1.ListHoldsRequest{IncludeEnded: true, Node: "a", PageSize: 1}), "[1 2]"},
		{holds(&weftv1.ListHoldsRequest{Node: "b"}), "[3]"},
		{holds(&weftv1.ListHoldsRequest{Owner: "ann"}), "[2]"},
		{holds(&weftv1.ListHoldsRequest{Node: "misspelt"}), "NotFound"},
		{windows(nil), "[2 3]"},
		{windows(&weftv1.ListWindowsRequest{IncludeEnded: true, Node: "a", PageSize: 1}), "[1 2]"},
		{windows(&weftv1.ListWindowsRequest{Owner: "ann"}), "[3]"},
	} {
		if c[0] != c[1] {
			t.Errorf("list %d: got %s, want %s", i, c[0], c[1])
		}
	}
}

// listed gives the ids in an answer, or else its code.
func listed[M any](id func(M) uint64) func([]M, error) string {
	return func(messages []M, err error) string {
		if err != nil {
			return status.Code(err).String()
		}
		return ids(messages, id)
	}
}

func TestWaitsGoOnAcrossARestart(t *testing.T) {
	holding := func(state models.HoldState) northbound.Source {
		return remembering(models.Memory{Holds: []models.Hold{{ID: 1, State: state}}})
	}
	for state, want := range map[models.HoldState][2]codes.Code{
		models.HoldDraining:  {codes.DeadlineExceeded, codes.DeadlineExceeded},
		models.HoldDrained:   {codes.OK, codes.DeadlineExceeded},
		models.HoldInUse:     {codes.FailedPrecondition, codes.DeadlineExceeded},
		models.HoldReturning: {codes.FailedPrecondition, codes.DeadlineExceeded},
		models.HoldEnded:     {codes.FailedPrecondition, codes.OK},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t}
			_, stop := r.run("a:1", holding(models.HoldDraining))
			time.AfterFunc(time.Second, stop)
			time.AfterFunc(20*time.Second, func() { r.run("a:1", holding(state)) })
			api := r.client("a:1")
			for i, wait := range []func(context.Context, uint64) (*weftv1.Hold, error){api.WaitDrained, api.WaitEnded} {
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				if hold, err := wait(ctx, 1); status.Code(err) != want[i] || hold.GetState() != string(state) {
					t.Errorf("%s, wait %d: got %v, %v", state, i, hold, err)
				}
				cancel()
			}
		})
	}
}
