package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/etcdtest"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// sendsTo reports whether an address is a standby's that names the leader.
func (r *rig) sendsTo(address, leader string) bool {
	conn, err := socket.Peer{Network: &r.network, Address: address}.Client()
	r.must(err)
	defer conn.Close()
	named, standby := socket.LeaderIn(conn.Invoke(r.Context(), "/weft.v1.WeftService/GetStatus", &emptypb.Empty{}, &emptypb.Empty{}))
	return standby && named == leader
}

// The lease outlasts the test, so each change of leader shows that the last resigned.
func TestControllersTakeTurnsOnEtcd(t *testing.T) {
	t.Parallel()
	cluster, err := etcdtest.Start(t.Context(), etcdtest.Quick())
	etcdtest.Check(t, err)
	t.Cleanup(func() { _ = cluster.Close() })
	r := newRig(t)
	r.config.Etcd = config.Etcd{Endpoints: cluster.Endpoints, Prefix: "/weft/", Name: "one", Lease: time.Hour}
	other := r.config
	other.Etcd.Name, other.API, other.Agents, other.Policy.Mode = "two", "unix:api2", "unix:agents2", models.ModeObserve

	// The observer comes first, and leaves the leadership to the other.
	two := r.start(other, nil)
	r.until("the observer reads the switches", func() bool { return two.dialled() != "" })
	one := r.start(r.config, nil)
	first := one.converged()
	_, err = one.drainOnce()
	r.must(err)
	_, err = one.api.StopProbing(r.Context(), &weftv1.StopProbingRequest{Reason: "before the backup"})
	r.must(err)
	var b bytes.Buffer
	_, err = one.api.Backup(r.Context(), &b)
	r.must(err)
	_, err = one.api.Freeze(r.Context(), &weftv1.FreezeRequest{Reason: "after the backup"})
	r.must(err)

	two.edit(func(c *config.Config) { c.Policy.Mode = models.ModeAuto })
	two.hangups <- syscall.SIGHUP
	r.until("the standby names the leader", func() bool { return r.sendsTo(other.API, r.config.API) && r.sendsTo(other.Agents, r.config.Agents) })
	two.dialled()
	if time.Sleep(2 * claimInterval); two.dialled() != "" {
		t.Error("a standby dialled switches")
	}

	r.wantText(one.reload(func(*config.Config) {}), "no setting changed", "send each standby SIGHUP")
	r.must(one.stop(nil))
	second := two.converged()
	if first.GetLeader() != "one" || second.GetLeader() != "two" || second.GetTerm() <= first.GetTerm() || second.GetHolds() != 1 || second.GetFreeze() == nil || second.GetPause() == nil {
		t.Errorf("first %v, and then %v", first, second)
	}
	if again, err := two.drainOnce(); err != nil || !again.GetRepeated() {
		t.Errorf("a retry at the new leader gave %v, %v", again, err)
	}
	r.wantText(two.trail(), fmt.Sprintf("weft|lead|one, term %d|", first.GetTerm()), "|backup|", "weft|lead|two")

	backup, err := store.ReadBackup(&b)
	r.must(err)
	restore := store.Restore{Backup: backup, Aside: filepath.Join(t.TempDir(), "aside"), Entry: models.AuditEntry{Time: time.Now()}}
	_, err = Restore(r.Context(), r.config, restore)
	r.wantText(fmt.Sprint(err), `the controller "two" is using it`)

	r.wantText(two.reload(func(c *config.Config) { c.Policy.Mode = models.ModeObserve }), "auto -> observe")
	r.until("the leader has become an observer", func() bool {
		_, err = Restore(r.Context(), r.config, restore)
		return errors.Is(err, store.ErrOccupied)
	})
	restore.Force = true
	_, err = Restore(r.Context(), r.config, restore)
	r.must(err)
	if third := r.start(r.config, nil).converged(); third.GetHolds() != 1 || third.GetFreeze() != nil || third.GetPause() == nil || third.GetTerm() <= second.GetTerm() {
		t.Errorf("after a restore: %v", third)
	}
}

func TestALeaderObservesOnlyWithoutARival(t *testing.T) {
	t.Parallel()
	cluster, err := etcdtest.Start(t.Context(), etcdtest.Quick())
	etcdtest.Check(t, err)
	t.Cleanup(func() { _ = cluster.Close() })
	r := newRig(t)
	r.config.Etcd = config.Etcd{Endpoints: cluster.Endpoints, Prefix: "/weft/", Name: "one", Lease: time.Hour}
	other := r.config
	other.Etcd.Name, other.API, other.Agents, other.Store = "two", "unix:api2", "unix:agents2", r.config.Store+"2"
	one := r.start(r.config, nil)
	one.converged()
	two := r.start(other, nil)
	observe := func(c *config.Config) { c.Policy.Mode = models.ModeObserve }

	direct, err := clientv3.New(clientv3.Config{Endpoints: cluster.Endpoints})
	r.must(err)
	defer direct.Close()
	r.until("the standby attends", func() bool {
		found, err := direct.Get(r.Context(), "/weft/standby/", clientv3.WithPrefix())
		return err == nil && found.Count > 0
	})
	one.edit(observe)
	_, err = one.api.Reload(r.Context())
	r.wantText(fmt.Sprint(err), "two would take over in the old mode")
	if status := one.converged(); status.GetMode() != "auto" || status.GetLeader() != "one" {
		t.Errorf("after the refusal: %v", status)
	}

	two.edit(observe)
	two.hangups <- syscall.SIGHUP
	r.until("the leader may observe", func() bool {
		_, err := one.api.Reload(r.Context())
		return err == nil
	})
}

func TestAStandbySaysWhyNoneLeads(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		cfg := r.config
		cfg.Etcd = config.Etcd{Endpoints: []string{"http://etcd.invalid:1"}, Prefix: "/weft/", Name: "one", Lease: config.DefaultLease}
		c := r.start(cfg, nil)
		time.Sleep(time.Second)
		_, err := c.api.Status(r.Context())
		r.wantText(socket.Cause(err), "no leader can be elected: etcd cannot be used")
	})
}
