package etcd

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/etcdtest"
)

var shared = sync.OnceValues(func() (*etcdtest.Cluster, error) { return etcdtest.Start(context.Background(), etcdtest.Quick()) })

func TestMain(m *testing.M) {
	status := m.Run()
	if started.Load() {
		cluster, _ := shared()
		_ = cluster.Close()
	}
	os.Exit(status)
}

var started atomic.Bool

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sharedOptions give a test a prefix of its own. The lease outlasts any stall of the machine.
func sharedOptions(t *testing.T) Options {
	t.Helper()
	cluster, err := shared()
	etcdtest.Check(t, err)
	started.Store(true)
	return Options{Endpoints: cluster.Endpoints, Prefix: t.TempDir() + "/", Lease: time.Minute}
}

func ownCluster(t *testing.T, options etcdtest.Options) (*etcdtest.Cluster, Options) {
	t.Helper()
	cluster, err := etcdtest.Start(t.Context(), options)
	etcdtest.Check(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return cluster, Options{Endpoints: cluster.Endpoints, Prefix: "/weft/", Lease: time.Minute}
}

// pageKeys has small stores take several pages.
const pageKeys = 200

func dial(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := New(o)
	must(t, err)
	c.pageKeys = pageKeys
	t.Cleanup(c.Close)
	return c
}

// elect waits for the leadership, and does not keep it.
func elect(t *testing.T, c *Client, name string) *Lease {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		lease, leader, err := c.Claim(t.Context(), Candidate{Name: name, API: name + ":1", Agents: name + ":2"})
		if lease != nil {
			return lease
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s was not elected: %v, %v", name, leader, err)
		}
	}
}
