package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weft-sdn/weft/internal/etcdtest"
)

func TestOneOfManyIsElectedAndTermsRise(t *testing.T) {
	c := dial(t, sharedOptions(t))
	var last uint64
	for range 5 {
		won := make(chan *Lease, 4)
		var rivals sync.WaitGroup
		for i := range cap(won) {
			rivals.Go(func() {
				if lease, _, err := c.Claim(t.Context(), Candidate{Name: fmt.Sprint(i), API: "api"}); err != nil {
					t.Error(err)
				} else if lease != nil {
					won <- lease
				}
			})
		}
		if rivals.Wait(); len(won) != 1 {
			t.Fatalf("%d were elected", len(won))
		}
		lease := <-won
		if other, leader, err := c.Claim(t.Context(), Candidate{}); other != nil || leader.API != "api" || err != nil || lease.Term <= last || !lease.Leading() {
			t.Fatalf("term %d after %d; a standby got %v, %v, %v", lease.Term, last, other, leader, err)
		}
		last = lease.Term
		if lease.Resign(t.Context()); lease.Leading() {
			t.Error("it leads after resigning")
		}
	}
}

func TestAWinThatTimedOutIsAWin(t *testing.T) {
	c, sent := dial(t, sharedOptions(t)), 0
	intercept(c, func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		response, err := send()
		if sent++; sent == 2 {
			return nil, context.DeadlineExceeded
		}
		return response, err
	})
	lease, _, err := c.Claim(t.Context(), Candidate{})
	if must(t, err); lease == nil || lease.Commit(t.Context(), many(1, "x")) != nil {
		t.Error("it does not lead")
	}
}

func TestAPausedLeaderKnowsFirstAndCannotWrite(t *testing.T) {
	t.Parallel()
	o := sharedOptions(t)
	rival := dial(t, o)
	o.Lease = time.Second
	paused := elect(t, dial(t, o), "paused")
	until := paused.until
	next := elect(t, rival, "next")
	if time.Now().Before(until) || paused.Leading() || next.Term <= paused.Term {
		t.Errorf("term %d still counts on leading until %v, beside term %d", paused.Term, until, next.Term)
	}
	if err := paused.Keep(t.Context()); !errors.Is(err, ErrDeposed) {
		t.Errorf("on waking: %v", err)
	}

	// With a clock that stood still too, it is etcd that refuses.
	for _, items := range []int{1, 2 * maxPartItems} {
		asleep := &Lease{client: paused.client, id: paused.id, lost: make(chan struct{}), until: time.Now().Add(time.Hour), settled: true}
		if err := asleep.Commit(t.Context(), many(items, "stale")); !errors.Is(err, ErrDeposed) || asleep.Leading() || len(list(t, next)) > 0 {
			t.Errorf("a commit of %d: %v", items, err)
		}
	}
}

func TestALeaderWhoseKeyIsDeletedStepsDown(t *testing.T) {
	c := dial(t, sharedOptions(t))
	lease := elect(t, c, "a")
	_, err := c.members[0].Delete(t.Context(), c.prefix+leaderKey)
	must(t, err)
	if err := lease.Keep(t.Context()); !errors.Is(err, ErrDeposed) || !strings.Contains(err.Error(), notHeld) {
		t.Errorf("got %v", err)
	}
}

func TestKeysOfOthersAreLeftAlone(t *testing.T) {
	for _, key := range []string{leaderKey, dataPrefix + "term"} {
		c := dial(t, sharedOptions(t))
		_, err := c.members[0].Put(t.Context(), c.prefix+key, "theirs")
		must(t, err)
		if _, _, err := c.Claim(t.Context(), Candidate{}); err == nil || !strings.Contains(err.Error(), "etcd.prefix") || errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestLossOfAMemberAndOfTheQuorum(t *testing.T) {
	t.Parallel()
	cluster, o := ownCluster(t, etcdtest.Quick())
	c := dial(t, o)
	lease := elect(t, c, "a")
	status, err := c.members[0].Status(t.Context(), cluster.Endpoints[0])
	must(t, err)
	members, err := c.members[0].MemberList(t.Context())
	must(t, err)
	first := 0 // etcd's own leader, whose loss is the worst
	for _, member := range members.Members {
		if member.ID == status.Leader {
			_, err := fmt.Sscanf(member.Name, "m%d", &first)
			must(t, err)
		}
	}
	must(t, cluster.Pause(first, true))
	c.turn.Store(uint32(first))
	must(t, lease.Commit(t.Context(), many(1, "one hangs")))
	cluster.Kill(first)
	c.turn.Store(uint32(first))
	must(t, lease.Commit(t.Context(), many(1, "one is dead")))
	second := (first + 1) % etcdtest.Members
	before := lease.until
	if lease.renew(t.Context(), c.members[second]); !lease.Leading() || !lease.until.After(before) {
		t.Fatal("two members did not renew the lease")
	}
	lease.Resign(t.Context())

	o.Lease = time.Second
	lease = elect(t, dial(t, o), "b")
	cluster.Kill(second)
	if err := lease.Keep(t.Context()); !errors.Is(err, ErrDeposed) || !errors.Is(lease.Commit(t.Context(), many(1, "no quorum")), ErrDeposed) {
		t.Errorf("with no quorum: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if other, _, err := c.Claim(ctx, Candidate{}); other != nil || !errors.Is(err, ErrUnavailable) {
		t.Errorf("a claim with no quorum: %v", err)
	}

	must(t, cluster.Revive(second))
	if next := elect(t, c, "c"); next.Term <= lease.Term || !same(list(t, next), many(1, "one is dead")) {
		t.Errorf("term %d after %d holds %q", next.Term, lease.Term, list(t, next))
	}
}

func TestAnEndpointThatRefusesIsExplained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dial(t, Options{Endpoints: []string{"http://etcd1:2379"}, Dial: func(context.Context, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }})
		if _, _, err := c.Claim(t.Context(), Candidate{}); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "connection refused") {
			t.Errorf("got %v", err)
		}
	})
}

func TestALoginIsRenewed(t *testing.T) {
	t.Parallel()
	options := etcdtest.Quick()
	options.Flags = append(options.Flags, "--bcrypt-cost=4")
	_, o := ownCluster(t, options)
	admin := dial(t, o).members[0]
	_, addErr := admin.UserAdd(t.Context(), "root", "secret")
	_, grantErr := admin.UserGrantRole(t.Context(), "root", "root")
	_, err := admin.AuthEnable(t.Context())
	must(t, errors.Join(addErr, grantErr, err))

	o.Username, o.Password = "root", "wrong"
	if _, _, err := dial(t, o).Claim(t.Context(), Candidate{}); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "check etcd.username") {
		t.Errorf("with a wrong password: %v", err)
	}
	o.Password = "secret"
	c := dial(t, o)
	lease := elect(t, c, "a")
	expire := func() { // setting a password ends the user's tokens
		_, err := dial(t, o).members[0].UserChangePassword(t.Context(), "root", "secret")
		must(t, err)
	}
	expire()
	must(t, lease.Commit(t.Context(), many(1, "x")))

	expire()
	before := lease.until
	if lease.renew(t.Context(), c.members[0]); !lease.until.After(before) {
		t.Error("the lease is no longer renewed")
	}
}
