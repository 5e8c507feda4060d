package failover

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/etcdtest"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/socket"
)

const (
	controllers  = 3
	patience     = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// A site is etcd, a fabric and its controllers.
type site struct {
	dir      string
	etcd     *etcdtest.Cluster
	lab      *lab.Lab
	network  labNetwork
	replicas []*replica
	witness  witness
}

func startSite(ctx context.Context, seed uint64) (s *site, err error) {
	s = &site{}
	if s.etcd, err = etcdtest.Start(ctx, etcdtest.Options{}); err != nil {
		return nil, err
	}
	if err := s.start(ctx, seed); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *site) start(ctx context.Context, seed uint64) (err error) {
	if s.dir, err = os.MkdirTemp("", "weft-failover-"); err != nil {
		return err
	}
	if s.lab, err = lab.Start(ctx, lab.Options{Dir: s.dir, Seed: seed, Network: &s.network, Spec: blueprint.Spec{Spines: 4, Leaves: 4, Hosts: 2}}); err != nil {
		return err
	}
	if err := s.lab.SetHooks(emulator.Hooks{Wrote: s.witness.wrote}); err != nil {
		return err
	}
	cfg, err := config.Load(s.lab.ConfigPath())
	if err != nil {
		return err
	}
	for i := range controllers {
		cfg.Etcd = config.Etcd{Endpoints: s.etcd.Endpoints, Prefix: "/weft/", Name: fmt.Sprintf("weft%d", i+1), Lease: config.DefaultLease}
		cfg.API, cfg.Agents = fmt.Sprintf("unix:api%d", i), agentsAddress(i)
		r, err := newReplica(cfg, &s.network.Memory, &s.witness)
		if err != nil {
			return err
		}
		s.replicas = append(s.replicas, r)
		r.start(ctx)
	}
	return nil
}

func (s *site) close() (err error) {
	for _, r := range s.replicas {
		err = errors.Join(err, r.close())
	}
	if s.lab != nil {
		err = errors.Join(err, s.lab.Close())
	}
	return errors.Join(err, s.etcd.Close(), os.RemoveAll(s.dir))
}

func (s *site) isSwitch(name string) bool {
	return slices.ContainsFunc(s.lab.Fabric.Switches, func(sw blueprint.Switch) bool { return sw.Name == name })
}

// awaitLeader waits for a leader of a later term, whose standing is right.
func (s *site) awaitLeader(ctx context.Context, what string, after uint64, right func(standing) bool) (leader *replica, term uint64, err error) {
	var failure error
	err = await(ctx, what, func() bool {
		for _, leader = range s.replicas {
			if failure = leader.failure(); failure != nil {
				return true
			}
			if now := leader.settled(ctx); now.term > after && right(now) {
				term = now.term
				return true
			}
		}
		return false
	})
	return leader, term, errors.Join(err, failure)
}

func await(ctx context.Context, what string, holds func() bool) error {
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s in vain until %s", patience, what)
		}
		if err := lab.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func agentsAddress(replica int) string { return fmt.Sprintf("unix:agents%d", replica) }

// A labNetwork gives the one address that a lab's agents know to any of the
// controllers, as a name with three addresses would.
type labNetwork struct{ socket.Memory }

func (n *labNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	if strings.HasSuffix(address, "agents.sock") {
		address = agentsAddress(rand.IntN(controllers))
	}
	return n.Memory.Dial(ctx, address)
}
