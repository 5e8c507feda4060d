package daemon

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/internal/store/etcd"
	"github.com/weft-sdn/weft/models"
)

// UsesEtcd reports whether a controller with this config keeps its store in etcd. An
// observer does not, since only the leader may write there, and it never campaigns.
func UsesEtcd(cfg config.Config) bool {
	return cfg.Etcd.Used() && cfg.Policy.Mode != models.ModeObserve
}

// Restore puts a backup into the store of a config, which no controller may be using.
// It reports whether the old contents were kept aside.
func Restore(ctx context.Context, cfg config.Config, restore store.Restore) (kept bool, err error) {
	name := fileStore(cfg)
	if UsesEtcd(cfg) {
		name = etcdStore(cfg.Etcd)
		kept, err = restoreToEtcd(ctx, cfg.Etcd, restore)
	} else {
		kept, err = restore.ToFile(ctx, cfg.Store)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return kept, err
}

// restoreToEtcd leads for as long as it takes, which keeps controllers out.
func restoreToEtcd(ctx context.Context, e config.Etcd, restore store.Restore) (bool, error) {
	client, err := etcdClient(e, nil)
	if err != nil {
		return false, err
	}
	defer client.Close()
	lease, leader, err := client.Claim(ctx, etcd.Candidate{Name: "weft restore"})
	if err != nil {
		return false, err
	} else if lease == nil {
		return false, fmt.Errorf("the controller %q is using it; stop every controller, and allow %s for one that was killed", leader.Name, e.Lease)
	}
	defer lease.Resign(ctx)
	ctx, done := context.WithCancel(ctx)
	var keeper errgroup.Group
	keeper.Go(func() error { return lease.Keep(ctx) })
	kept, err := restore.To(ctx, lease)
	done()
	_ = keeper.Wait() // a commit under a lease that is lost has said so
	return kept, err
}
