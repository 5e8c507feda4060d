package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/store/etcd"
)

const (
	// claimInterval is how often a standby asks who leads. It polls, since a watch on
	// a member that hangs would say nothing.
	claimInterval = 100 * time.Millisecond
	// campaignPause lets a controller with less trouble have the first go.
	campaignPause = 500 * time.Millisecond
)

// A victory is a lease, and the connection that it came by.
type victory struct {
	client *etcd.Client
	lease  *etcd.Lease
}

// inCluster stands by and leads in turn, until ctx ends.
func (d *daemon) inCluster(ctx context.Context) error {
	self, err := candidate(d.Config)
	if err != nil {
		return err
	}
	var resigning sync.WaitGroup
	defer resigning.Wait()
	for pause := time.Duration(0); ctx.Err() == nil && err == nil; pause = campaignPause {
		var won victory
		if won, err = d.standBy(ctx, self, pause); won.lease == nil {
			break
		}
		if err == nil {
			err = d.lead(ctx, self, won.lease)
		}
		// Callers are not left unanswered while an etcd that is away is told.
		resigning.Go(func() {
			defer won.client.Close()
			if !crashed(ctx) {
				won.lease.Resign(ctx)
			}
		})
	}
	return err
}

func candidate(cfg config.Config) (self etcd.Candidate, err error) {
	if self.Name = cfg.Etcd.Name; self.Name == "" {
		if self.Name, err = os.Hostname(); err != nil {
			return self, fmt.Errorf("etcd.name: %w; give the controller a name", err)
		}
	}
	self.API, self.Agents, err = cfg.Advertised()
	return self, err
}

// lead returns an error only if leading again would be of no use.
func (d *daemon) lead(ctx context.Context, self etcd.Candidate, lease *etcd.Lease) error {
	term, depose := context.WithCancel(ctx)
	var keeper errgroup.Group
	keeper.Go(func() error {
		defer depose()
		return lease.Keep(term)
	})
	rivals := func(ctx context.Context) (names []string, err error) {
		standbys, err := lease.Standbys(ctx)
		for _, standby := range standbys {
			if standby != self {
				names = append(names, standby.Name)
			}
		}
		return names, err
	}
	err := d.serve(term, seat{backend: lease, store: etcdStore(d.Config.Etcd), leader: self.Name, held: lease.Leading, rivals: rivals})
	depose()
	lost := keeper.Wait()
	switch {
	case ctx.Err() != nil:
		return err
	case errors.Is(lost, etcd.ErrDeposed):
		err = lost
	case !errors.Is(err, etcd.ErrUnavailable) && !errors.Is(err, etcd.ErrDeposed):
		return err
	}
	d.Log.Warn("stepping down", "term", lease.Term, "cause", err)
	return nil
}

func etcdStore(e config.Etcd) string {
	return fmt.Sprintf("store %s at %s", e.Prefix, strings.Join(e.Endpoints, ","))
}

// standBy sends callers to the leader until this controller is elected, or ctx ends.
// It touches no switch.
func (d *daemon) standBy(ctx context.Context, self etcd.Candidate, pause time.Duration) (won victory, err error) {
	var known atomic.Pointer[outlook]
	known.Store(&outlook{})
	group, ctx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	api := redirect(&known, func(leader etcd.Candidate) string { return leader.API })
	agents := redirect(&known, func(leader etcd.Candidate) string { return leader.Agents })
	if err := d.listen(ctx, group, api, agents); err != nil {
		return victory{}, err
	}
	d.Log.Info("standing by", "name", self.Name, "api", d.Config.API, "agents", d.Config.Agents)

	follow := func(other etcd.Candidate) {
		if other == self {
			other = etcd.Candidate{} // an earlier life of this controller, whose lease has yet to run out
		}
		if known.Swap(&outlook{leader: other}).leader != other && other.Name != "" {
			d.Log.Info("another controller leads", "name", other.Name, "api", other.API)
		}
	}
	for ; sleep(ctx, pause); pause = campaignPause {
		if won, err = d.campaign(ctx, self, follow); !errors.Is(err, etcd.ErrUnavailable) {
			break
		}
		if ctx.Err() == nil && known.Swap(&outlook{trouble: err.Error()}).trouble != err.Error() {
			d.Log.Warn("no leader can be elected; will keep trying", "cause", err)
		}
		err = nil
	}
	stop()
	return won, errors.Join(err, group.Wait())
}

// An outlook is what a standby knows: who leads, or why none can, or neither.
type outlook struct {
	leader  etcd.Candidate
	trouble string
}

// redirect answers every call with one of the leader's addresses.
func redirect(known *atomic.Pointer[outlook], address func(etcd.Candidate) string) server {
	refuse := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		now := known.Load()
		if now.trouble != "" {
			return socket.NoElection(now.trouble)
		}
		return socket.NotLeader(address(now.leader))
	})
	return func(ctx context.Context, listener net.Listener, options ...grpc.ServerOption) error {
		return socket.Serve(ctx, grpc.NewServer(append(options, refuse, grpc.WaitForHandlers(true))...), listener)
	}
}

// campaign lasts for one connection to etcd, so the next reads its credentials anew.
func (d *daemon) campaign(ctx context.Context, self etcd.Candidate, follow func(etcd.Candidate)) (victory, error) {
	client, err := etcdClient(d.Config.Etcd, d.Network)
	if err != nil {
		return victory{}, err
	}
	attending, leave := context.WithCancel(ctx)
	defer leave()
	var attendance sync.WaitGroup
	attend := sync.OnceFunc(func() { attendance.Go(func() { client.Attend(attending, self) }) })
	for {
		lease, leader, err := client.Claim(ctx, self)
		if lease != nil {
			return victory{client, lease}, nil
		}
		if err == nil {
			attend()
			follow(leader)
		}
		if err != nil || !sleep(ctx, claimInterval) {
			if ctx.Err() != nil && !crashed(ctx) {
				attendance.Wait() // so that the leader knows at once that it has gone
			}
			client.Close()
			return victory{}, err
		}
	}
}

func etcdClient(e config.Etcd, network socket.Network) (*etcd.Client, error) {
	secure, password, err := e.Credentials()
	if err != nil {
		// The files may be in the middle of a renewal.
		return nil, fmt.Errorf("%w: %w", etcd.ErrUnavailable, err)
	}
	options := etcd.Options{Endpoints: e.Endpoints, Prefix: e.Prefix, TLS: secure, Username: e.Username, Lease: e.Lease, Dial: socket.OrSystem(network).Dial}
	if password != nil {
		options.Password = password()
	}
	return etcd.New(options)
}

// sleep reports whether ctx outlasted the time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
