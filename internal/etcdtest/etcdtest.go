// Package etcdtest runs a real etcd cluster on loopback, for tests and benchmarks.
package etcdtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Members is the size of a cluster.
const Members = 3

const startPatience = time.Minute

// ErrNoEtcd says that no cluster can be started on this machine.
var ErrNoEtcd = errors.New("etcd is not on the PATH; install Debian's etcd-server or conda-forge's etcd")

// Options say what cluster to run. With none, it is as etcd comes.
type Options struct {
	// Flags go to every member.
	Flags []string
	// HTTPS is for Flags that give the members a certificate.
	HTTPS bool
}

// Quick has etcd elect its own leader in a fifth of the usual time, and grant leases of a second.
func Quick() Options {
	return Options{Flags: []string{"--heartbeat-interval=20", "--election-timeout=200"}}
}

// A Cluster is three etcd processes, with their data in a temporary folder.
type Cluster struct {
	// Endpoints holds each member's URL for clients.
	Endpoints []string

	dir     string
	flags   [Members][]string
	running [Members]*exec.Cmd
}

// Start returns once every member has joined.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if _, err := exec.LookPath("etcd"); err != nil {
		return nil, ErrNoEtcd
	}
	addresses, err := freeAddresses(ctx, 3*Members)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	if c.dir, err = os.MkdirTemp("", "weft-etcd-"); err != nil {
		return nil, err
	}
	scheme := "http://"
	if options.HTTPS {
		scheme = "https://"
	}
	clients, peers, monitors := addresses[:Members], addresses[Members:], addresses[2*Members:]
	var initial []string
	for i := range Members {
		initial = append(initial, fmt.Sprintf("m%d=http://%s", i, peers[i]))
		c.Endpoints = append(c.Endpoints, scheme+clients[i])
	}
	for i := range Members {
		c.flags[i] = append([]string{
			fmt.Sprintf("--name=m%d", i), "--data-dir=" + filepath.Join(c.dir, fmt.Sprint(i)), "--logger=zap",
			"--listen-client-urls=" + c.Endpoints[i], "--advertise-client-urls=" + c.Endpoints[i], "--listen-metrics-urls=http://" + monitors[i],
			"--listen-peer-urls=http://" + peers[i], "--initial-advertise-peer-urls=http://" + peers[i],
			"--initial-cluster=" + strings.Join(initial, ","), "--initial-cluster-token=" + filepath.Base(c.dir),
		}, options.Flags...)
		err = errors.Join(err, c.Revive(i))
	}
	for i := 0; i < Members && err == nil; i++ {
		err = c.awaitHealth(ctx, i, monitors[i])
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Revive starts a member that has been killed, on the data that it had.
func (c *Cluster) Revive(member int) error {
	log, err := os.Create(c.log(member))
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command("etcd", c.flags[member]...) //nolint:noctx // Close ends it
	// Settings in the environment are for another cluster.
	process.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ETCD_") && !strings.HasPrefix(v, "ETCD_UNSUPPORTED_ARCH=")
	})
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, dieWithParent()
	if err := process.Start(); err != nil {
		return err
	}
	c.running[member] = process
	return nil
}

func (c *Cluster) log(member int) string { return filepath.Join(c.dir, fmt.Sprintf("%d.log", member)) }

// Kill ends a member as kill -9 does, if it is running.
func (c *Cluster) Kill(member int) {
	if process := c.running[member]; process != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
		c.running[member] = nil
	}
}

// Pause freezes a member with its connections open, or lets it go on.
func (c *Cluster) Pause(member int, paused bool) error {
	if paused {
		return c.running[member].Process.Signal(syscall.SIGSTOP)
	}
	return c.running[member].Process.Signal(syscall.SIGCONT)
}

// Close ends the members and removes their data.
func (c *Cluster) Close() error {
	for i := range Members {
		c.Kill(i)
	}
	return os.RemoveAll(c.dir)
}

// freeAddresses returns addresses on loopback that nothing listens on just now.
func freeAddresses(ctx context.Context, n int) (addresses []string, err error) {
	for range n {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (c *Cluster) awaitHealth(ctx context.Context, member int, monitor string) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+monitor+"/health", nil)
	if err != nil {
		return err
	}
	direct := &http.Transport{DisableKeepAlives: true}
	for ctx.Err() == nil {
		if response, err := direct.RoundTrip(request); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return nil
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	log, _ := os.ReadFile(c.log(member))
	return fmt.Errorf("etcd did not start (%w); its log ends:\n%s", ctx.Err(), log[max(0, len(log)-1000):])
}
