package bmv2

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/weft-sdn/weft/models"
)

// A Fabric is a running lab.
type Fabric struct {
	config Config
	cables *namespace
	nodes  map[string]*namespace
	ports  map[models.Port]*port
	// quit ends the goroutines that watch the ports, and watchers waits for them.
	quit     chan struct{}
	watchers sync.WaitGroup

	mu       sync.Mutex
	switches map[string]*process

	agentsMu sync.Mutex
	agents   map[string]*os.Process
	frozen   map[string]bool
}

// Start builds the fabric, with empty switches and no agents.
func Start(ctx context.Context, config Config) (*Fabric, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	f := &Fabric{
		config: config, nodes: map[string]*namespace{}, ports: map[models.Port]*port{},
		switches: map[string]*process{}, quit: make(chan struct{}),
		agents: map[string]*os.Process{}, frozen: map[string]bool{},
	}
	if err := f.build(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fabric) build(ctx context.Context) (err error) {
	// The kernel must add nothing to the traffic of switches and cables.
	silent := map[string]string{
		"ipv6/conf/default/disable_ipv6": "1", "bridge/bridge-nf-call-iptables": "0",
		"bridge/bridge-nf-call-ip6tables": "0", "bridge/bridge-nf-call-arptables": "0",
	}
	if f.cables, err = newNamespace(silent); err != nil {
		return err
	}
	addNode := func(name string, sysctls map[string]string) {
		if err != nil {
			return
		}
		var n *namespace
		if n, err = newNamespace(sysctls); err == nil {
			f.nodes[name] = n
		}
	}
	for _, sw := range f.config.Fabric.Switches {
		addNode(sw.Name, silent)
	}
	for _, host := range f.config.Fabric.Hosts {
		addNode(host.Name, hostSysctls())
	}
	if err != nil {
		return err
	}

	for i, cable := range f.config.Fabric.Cables {
		if err := f.lay(i, cable); err != nil {
			return fmt.Errorf("cable %s: %w", cable, err)
		}
	}
	for _, host := range f.config.Fabric.Hosts {
		if err := errors.Join(configureHost(f.nodes[host.Name], host), f.watchCarrier(host.Name)); err != nil {
			return fmt.Errorf("%s: %w", host.Name, err)
		}
	}
	for _, sw := range f.config.Fabric.Switches {
		if err := f.watchCarrier(sw.Name); err != nil {
			return fmt.Errorf("%s: %w", sw.Name, err)
		}
		if err := f.Reboot(ctx, sw.Name); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the switches and lets go of the namespaces.
func (f *Fabric) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var errs []error
	for _, p := range f.switches {
		errs = append(errs, p.stop())
	}
	close(f.quit)
	// Closing a packet socket waits for the kernel's RCU, so they all go at once.
	for _, p := range f.ports {
		f.watchers.Go(func() { _ = p.tap.Close() })
	}
	f.watchers.Wait()
	for _, n := range f.nodes {
		n.close()
	}
	if f.cables != nil {
		f.cables.close()
	}
	return errors.Join(errs...)
}

// Namespace returns a path by which another process can enter a node.
func (f *Fabric) Namespace(node string) (string, bool) {
	n, ok := f.nodes[node]
	if !ok {
		return "", false
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.handle), true
}
