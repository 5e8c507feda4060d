package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// jumboMTU lets large probes through whole.
const jumboMTU = 9000

// A namespace is a thread with a network of its own. That has no name, so the kernel
// clears it away once the thread and the processes that it started have ended.
type namespace struct{ work chan func() }

func newNamespace(sysctls map[string]string) (namespace, error) {
	n := namespace{work: make(chan func())}
	go func() {
		runtime.LockOSThread() // never unlocked, so no other goroutine runs there
		for work := range n.work {
			work()
		}
	}()
	err := n.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("%w (making a network namespace: %w)", ErrNoNamespaces, err)
		}
		for key, value := range sysctls {
			if err := os.WriteFile("/proc/sys/net/ipv4/"+key, []byte(value), 0); err != nil {
				return fmt.Errorf("%w (%w)", ErrNoNamespaces, err)
			}
		}
		return nil
	})
	if err != nil {
		n.close()
	}
	return n, err
}

func (n namespace) do(work func() error) error {
	done := make(chan error)
	n.work <- func() { done <- work() }
	return <-done
}

func (n namespace) close() { close(n.work) }

func newRouter() (namespace, error) { return newNamespace(map[string]string{"ip_forward": "1"}) }

// newHost returns a host whose NICs are veths into the router, and which is set up as
// an operator would a real one.
func newHost(h host, router namespace) (namespace, error) {
	n, err := newNamespace(map[string]string{
		"conf/all/accept_local": "1", "conf/all/arp_ignore": "1", "conf/all/arp_announce": "2", "conf/all/rp_filter": "0", "conf/default/rp_filter": "0",
	})
	if err != nil {
		return n, err
	}
	for nic := range nicCount {
		if err := cable(h, nic, n, router); err != nil {
			n.close()
			return n, fmt.Errorf("cabling %s of %s: %w", nicName(nic), h, err)
		}
	}
	return n, nil
}

func cable(h host, nic int, n, router namespace) error {
	var far netns.NsHandle
	if err := router.do(func() (err error) { far, err = netns.Get(); return err }); err != nil {
		return err
	}
	defer far.Close()
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU = nicName(nic), jumboMTU
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = h.String()+attrs.Name, netlink.NsFd(far)

	err := n.do(func() error {
		if err := errors.Join(netlink.LinkAdd(veth), raise(veth.Name, h.address(nic))); err != nil {
			return err
		}
		const firstTable = 1001
		rule := netlink.NewRule()
		rule.Src, rule.Table = netlink.NewIPNet(h.address(nic).AsSlice()), firstTable+nic
		return errors.Join(netlink.RuleAdd(rule), netlink.RouteAdd(&netlink.Route{LinkIndex: veth.Index, Gw: h.gateway(nic).AsSlice(), Table: rule.Table}))
	})
	if err != nil {
		return err
	}
	return router.do(func() error { return raise(veth.PeerName, h.gateway(nic)) })
}

func raise(name string, address netip.Addr) error {
	link, linkErr := netlink.LinkByName(name)
	subnet, err := netlink.ParseAddr(netip.PrefixFrom(address, 24).String())
	if err := errors.Join(linkErr, err); err != nil {
		return err
	}
	return errors.Join(netlink.AddrAdd(link, subnet), netlink.LinkSetUp(link))
}
