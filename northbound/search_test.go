package northbound_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// hung accepts connections and says nothing, as the kernel does for a process that is stopped.
func (r *rig) hung(address string) {
	listener, err := r.network.Listen(r.Context(), address)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			defer conn.Close()
		}
	}()
}

func (r *rig) observer(address string, got *[]models.Order) {
	r.run(address, taking(got, nil), grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		answer, err := handle(ctx, request)
		if state, ok := answer.(*weftv1.GetStatusResponse); ok {
			state.Mode = string(models.ModeObserve)
		}
		return answer, err
	}))
}

func TestAnOrderFindsTheLeaderPromptlyAndOnce(t *testing.T) {
	for given, elected := range map[string]time.Duration{
		"hung:1 leader:1": 0, "hung:1 standby:1": 0, "observer:1 leader:1": 0, "observer:1 standby:1": 0, "dead:1 hung:1 observer:1 standby:1 leader:1": 0,
		"hung:1 observer:1 standby:1 leader:1": 3 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{T: t}
			var led, observed []models.Order
			r.hung("hung:1")
			r.observer("observer:1", &observed)
			r.standby("standby:1", "leader:1")
			time.AfterFunc(elected, func() { r.run("leader:1", taking(&led, nil)) })
			synctest.Wait()
			began := time.Now()
			_, err := r.client(strings.Fields(given)...).Freeze(t.Context(), &weftv1.FreezeRequest{})
			if took := time.Since(began); err != nil || len(led) != 1 || len(observed) > 0 || took > elected+elected/2+300*time.Millisecond {
				t.Errorf("%s: %v after %v; the leader got %d and the observer %d", given, err, took, len(led), len(observed))
			}
		})
	}
}

func TestAnObserverServesWhenNoOtherDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.observer("observer:1", new([]models.Order))
		api := r.client("leader:1", "observer:1")
		first, err := api.Status(t.Context())
		r.run("leader:1", northbound.Source{Leader: "it"})
		time.Sleep(2 * time.Second)
		if second, _ := api.Status(t.Context()); err != nil || first.GetMode() != "observe" || second.GetLeader() != "it" {
			t.Errorf("got %v, %v, and then %v", first, err, second)
		}
	})
}

func TestStandbysWithoutALeaderAreToldFromSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.standby("a:1", "")
		_, err := r.client("a:1", "b:1").Status(t.Context())
		if _, standby := socket.LeaderIn(err); !standby || !strings.Contains(socket.Cause(err), "knows of no leader") || !strings.Contains(socket.Cause(err), "refused") {
			t.Errorf("got %v", err)
		}
	})
}

type stalled <-chan struct{}

func (s stalled) Write(data []byte) (int, error) {
	<-s
	return len(data), nil
}

func TestBackupsThatAreNotReadEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, api := only(t, northbound.Source{Backup: func(_ context.Context, _ string, to io.Writer) error { return failure(to.Write(make([]byte, 40<<20))) }})
		resume, ended := make(chan struct{}), make(chan error)
		for range 2 {
			go func() { ended <- failure(api.Backup(t.Context(), stalled(resume))) }()
		}
		time.Sleep(29 * time.Second)
		early := failure(api.Backup(t.Context(), io.Discard))
		time.Sleep(2 * time.Second)
		if late := failure(api.Backup(t.Context(), io.Discard)); status.Code(early) != codes.ResourceExhausted || late != nil {
			t.Errorf("a third got %v, and then %v", early, late)
		}
		close(resume)
		for range 2 {
			if err := <-ended; status.Code(err) != codes.Aborted {
				t.Errorf("one that stalled got %v", err)
			}
		}
	})
}
