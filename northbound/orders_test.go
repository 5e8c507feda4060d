package northbound_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/client"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// taking is a source that notes its orders, and answers each with an error or nil.
func taking(orders *[]models.Order, answer error) northbound.Source {
	return northbound.Source{Do: func(_ context.Context, order models.Order) (models.Outcome, error) {
		*orders = append(*orders, order)
		return models.Outcome{}, answer
	}}
}

func failure[R any](_ R, err error) error { return err }

var someTargets = &weftv1.Targets{Cables: []*weftv1.Port{{Node: "a", Port: "1"}}, Nodes: []string{"b"}}

func TestRequestsBecomeOrders(t *testing.T) {
	var got []models.Order
	_, api := only(t, taking(&got, nil))
	ctx, noon, hour := t.Context(), time.Unix(43200, 0), durationpb.New(time.Hour)
	if err := errors.Join(
		failure(api.ApprovePlan(ctx, &weftv1.ApprovePlanRequest{Id: 1, RequestId: "mine", Reason: "why"})),
		failure(api.RejectPlan(ctx, &weftv1.RejectPlanRequest{Id: 2})),
		failure(api.RollBackPlan(ctx, &weftv1.RollBackPlanRequest{Id: 3})),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: someTargets, Owner: "o", Duration: hour, Force: true})),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: someTargets, Until: timestamppb.New(noon), DryRun: true})),
		failure(api.Undrain(ctx, &weftv1.UndrainRequest{Targets: someTargets, Owner: "o", DryRun: true})),
		failure(api.Undrain(ctx, &weftv1.UndrainRequest{Id: 4})),
		failure(api.Freeze(ctx, &weftv1.FreezeRequest{})),
		failure(api.Unfreeze(ctx, nil)),
		failure(api.AcknowledgeIncident(ctx, &weftv1.AcknowledgeIncidentRequest{Key: "key-5", Ticket: "T"})),
		failure(api.OpenWindow(ctx, &weftv1.OpenWindowRequest{Targets: someTargets, Owner: "o", From: timestamppb.New(noon), Duration: hour})),
		failure(api.CloseWindow(ctx, &weftv1.CloseWindowRequest{Id: 6})),
		failure(api.StopProbing(ctx, &weftv1.StopProbingRequest{Reason: "quiet"})),
		failure(api.StartProbing(ctx, nil)),
	); err != nil {
		t.Fatal(err)
	}
	ids := map[string]bool{"": true}
	for i, order := range got {
		if ids[order.RequestID] || (i == 0) != (order.RequestID == "mine") || order.Actor == "" {
			t.Errorf("order %d has the request id %q and the actor %q", i, order.RequestID, order.Actor)
		}
		ids[order.RequestID], got[i].RequestID, got[i].Actor = true, "", ""
	}
	targets := []models.Port{{Node: "a", Name: "1"}, {Node: "b"}}
	if diff := cmp.Diff([]models.Order{
		{Verb: models.VerbApprove, ID: 1, Reason: "why"}, {Verb: models.VerbReject, ID: 2}, {Verb: models.VerbRollBack, ID: 3},
		{Verb: models.VerbDrain, Targets: targets, Owner: "o", For: time.Hour, Force: true},
		{Verb: models.VerbDrain, Targets: targets, Until: noon, DryRun: true},
		{Verb: models.VerbUndrain, Targets: targets, Owner: "o", DryRun: true}, {Verb: models.VerbUndrain, ID: 4},
		{Verb: models.VerbFreeze}, {Verb: models.VerbUnfreeze}, {Verb: models.VerbAcknowledge, ID: 5, Ticket: "T"},
		{Verb: models.VerbOpenWindow, Targets: targets, Owner: "o", From: noon, For: time.Hour}, {Verb: models.VerbCloseWindow, ID: 6},
		{Verb: models.VerbStopProbing, Reason: "quiet"}, {Verb: models.VerbStartProbing},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMalformedRequestsOrderNothing(t *testing.T) {
	var got []models.Order
	_, api := only(t, taking(&got, nil))
	ctx := t.Context()
	for i, err := range []error{
		failure(api.Drain(ctx, nil)),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: &weftv1.Targets{Cables: []*weftv1.Port{{Node: "a"}}}})),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: &weftv1.Targets{Nodes: []string{"a", ""}}})),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: someTargets, Duration: durationpb.New(-1)})),
		failure(api.Drain(ctx, &weftv1.DrainRequest{Targets: someTargets, Duration: durationpb.New(1), Until: timestamppb.Now()})),
		failure(api.Undrain(ctx, &weftv1.UndrainRequest{Owner: "o"})),
		failure(api.Undrain(ctx, &weftv1.UndrainRequest{Id: 1, Targets: someTargets})),
		failure(api.AcknowledgeIncident(ctx, nil)),
		failure(api.OpenWindow(ctx, &weftv1.OpenWindowRequest{Targets: someTargets, From: &timestamppb.Timestamp{Seconds: 1 << 60}})),
	} {
		if refusal, _ := errors.AsType[*models.Refusal](err); refusal == nil || refusal.Ground != models.GroundInvalid {
			t.Errorf("request %d: %v", i, err)
		}
	}
	if len(got) > 0 {
		t.Errorf("the core was given %v", got)
	}
}

func freezeAnswered(t *testing.T, answer error) error {
	_, api := only(t, taking(new([]models.Order), answer))
	return failure(api.Freeze(t.Context(), nil))
}

func TestRefusalsArriveTyped(t *testing.T) {
	for ground, code := range map[models.Ground]codes.Code{
		models.GroundInvalid: codes.InvalidArgument, models.GroundNotFound: codes.NotFound, models.GroundStale: codes.Aborted,
		models.GroundUnsafe: codes.FailedPrecondition, models.GroundState: codes.FailedPrecondition, models.GroundLimit: codes.ResourceExhausted,
	} {
		want := &models.Refusal{Ground: ground, Text: "no", CutOff: []models.Port{{Node: "h", Name: "nic"}}}
		err := freezeAnswered(t, want)
		if got, _ := errors.AsType[*models.Refusal](err); status.Code(err) != code || !cmp.Equal(got, want) {
			t.Errorf("%s: got %v, %#v", ground, status.Code(err), got)
		}
	}
}

func TestRefusalOfAHugeDrainFitsInTrailers(t *testing.T) {
	refusal := &models.Refusal{Ground: models.GroundUnsafe, Text: strings.Repeat("é\xff", 1e4)}
	for i := range 16384 {
		refusal.CutOff = append(refusal.CutOff, models.Port{Node: fmt.Sprint("gpu", i), Name: "nic1"})
	}
	s := status.Convert(freezeAnswered(t, refusal))
	cut, _ := s.Details()[1].(*weftv1.CutOff)
	if n := len(cut.GetNics()); n == 0 || n+int(cut.GetOmitted()) != 16384 || 3*len(s.Message())+proto.Size(s.Proto())*4/3 > 8000 {
		t.Errorf("%d NICs and %d more, in %d bytes", n, cut.GetOmitted(), proto.Size(s.Proto()))
	}
}

func TestOrderThatWasNotStoredIsNoRefusal(t *testing.T) {
	err := freezeAnswered(t, errors.New("disk full"))
	if _, refused := errors.AsType[*models.Refusal](err); refused || !errors.Is(err, client.ErrNotStored) ||
		err.Error() != "the order was carried out, and may not be stored: disk full" {
		t.Error(err)
	}
}

func TestOrderKeepsItsRequestIDAcrossAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		var got []models.Order
		_, stop := r.run("a:1", northbound.Source{Do: func(ctx context.Context, order models.Order) (models.Outcome, error) {
			got = append(got, order)
			<-ctx.Done() // it dies before it can answer
			return models.Outcome{}, socket.NotLeader("")
		}})
		time.AfterFunc(time.Second, stop)
		time.AfterFunc(4*time.Second, func() { r.run("b:1", taking(&got, nil)) })
		request := &weftv1.FreezeRequest{}
		_, err := r.client("a:1", "b:1").Freeze(t.Context(), request)
		if err != nil || len(got) != 2 || got[0].RequestID == "" || got[0].RequestID != got[1].RequestID || request.GetRequestId() != "" {
			t.Errorf("%v, after %v", err, got)
		}
	})
}

func TestWhichHintsAreFollowed(t *testing.T) {
	for _, c := range []struct {
		given    []string
		leader   string
		followed bool
	}{
		{[]string{"a:1"}, "b:1", true},
		{[]string{"localhost:1"}, "localhost:2", true},
		{[]string{"localhost:1"}, "b:1", false},
		{[]string{"localhost:1", "b:1"}, "b:1", true},
		{[]string{"a:1"}, "localhost:1", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t}
			r.standby(c.given[0], c.leader)
			r.run(c.leader, northbound.Source{Leader: "b", Term: 7})
			answer, err := r.client(c.given...).Status(t.Context())
			if hint, _ := socket.LeaderIn(err); c.followed && (answer.GetLeader() != "b" || answer.GetTerm() != 7) || !c.followed && hint != c.leader {
				t.Errorf("%v: got %v, %v", c, answer, err)
			}
		})
	}
}

func TestNoControllerFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := (&rig{T: t}).client("a:1", "b:1").Status(t.Context())
		if status.Code(err) != codes.Unavailable || time.Since(began) > 0 || strings.Count(err.Error(), "refused") != 2 {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestAuditIsFilteredAndPaged(t *testing.T) {
	var trail []models.AuditEntry
	for seq := range uint64(12) {
		trail = append(trail, models.AuditEntry{Seq: seq + 1, Time: time.Unix(int64(seq+1), 0), Actor: fmt.Sprint(seq % 2), Action: fmt.Sprint(seq % 3), Reason: "\xff"})
	}
	_, api := only(t, northbound.Source{Audit: func() []models.AuditEntry { return trail }})
	for want, request := range map[string]*weftv1.ListAuditRequest{
		"[10 11 12]": {PageSize: 1, Since: timestamppb.New(time.Unix(10, 0))},
		"[1 4 7 10]": {PageSize: 3, Action: "0"},
		"[4 10]":     {Action: "0", Actor: "1"},
	} {
		entries, err := api.Audit(t.Context(), request)
		if got := ids(entries, (*weftv1.AuditEntry).GetSeq); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func ids[M any](messages []M, id func(M) uint64) string {
	var all []uint64
	for _, message := range messages {
		all = append(all, id(message))
	}
	return fmt.Sprint(all)
}

func TestBackupIsWholeOrFails(t *testing.T) {
	want := make([]byte, 5<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	for _, cause := range []error{nil, errors.New("bad disk")} {
		r := &rig{T: t}
		r.standby("a:1", "b:1")
		r.run("b:1", northbound.Source{Backup: func(_ context.Context, _ string, to io.Writer) error {
			return errors.Join(failure(to.Write(want)), cause)
		}})
		var got bytes.Buffer
		n, err := r.client("a:1").Backup(t.Context(), &got)
		if (err == nil) != (cause == nil) || err == nil && (n != int64(len(want)) || !bytes.Equal(got.Bytes(), want)) {
			t.Errorf("with the cause %v: %d bytes, %v", cause, n, err)
		}
	}
}

func TestViewersMayOnlyLook(t *testing.T) {
	methods := weftv1.File_weft_v1_weft_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		name := string(methods.Get(i).Name())
		options, _ := methods.Get(i).Options().(*descriptorpb.MethodOptions)
		looks := name != "ListAudit" && slices.ContainsFunc([]string{"Get", "List", "Watch", "Why", "Forecast"}, func(verb string) bool { return strings.HasPrefix(name, verb) })
		if marked := options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS; marked != looks {
			t.Errorf("%s: open to viewers is %t", name, marked)
		}
	}
}
