//go:build verbs && cgo && linux

package roce

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
)

// The stories of TestSoftRoCE share a rig, since building one is slow. Each leaves it as it was.
func TestSoftRoCE(t *testing.T) {
	softRoCE(t)
	t.Run("exchange", softExchange)
	t.Run("default TTL", softDefaultTTL)
	t.Run("source ports", softSourcePorts)
	t.Run("sizes", softSizes)
	t.Run("strangers", softStrangers)
	t.Run("overflow", softOverflow)
	t.Run("unanswered ARP", softUnansweredARP)
	t.Run("lost route", softLostRoute)
	t.Run("moved GID", softMovedGID)
	t.Run("flap", softFlap)
	t.Run("no leak", softNoLeak)
	t.Run("plain user", softPlainUser)
}

func pair(t *testing.T) (a, b station) {
	t.Helper()
	return openStation(t, "nic-a", a4, Auto), openStation(t, "nic-b", b4, Auto)
}

func softExchange(t *testing.T) {
	for _, addresses := range [][2]netip.Addr{{a4, b4}, {a6, b6}} {
		a, b := openStation(t, "nic-a", addresses[0], Auto), openStation(t, "nic-b", addresses[1], Auto)
		for _, way := range [][2]station{{a, b}, {b, a}} {
			from, to := way[0], way[1]
			for _, dscp := range []uint8{0, 26, 63} {
				d := to.datagram(fmt.Sprint("class ", dscp))
				d.DSCP = dscp
				got := last(from.reach(to, d))
				if got.From != from.local || got.DSCP != dscp || got.HopLimit != 63 || from.Traits().HopLimit != 64 || !got.At.IsZero() {
					t.Errorf("%s sent DSCP %d with TTL %d, and across one router came %+v", from.local, dscp, from.Traits().HopLimit, got)
				}
			}
			to.comesToDoubt(false)
		}
	}
}

func softDefaultTTL(t *testing.T) {
	early := openStation(t, "nic-a", a4, Auto)
	set(t, "ipv4/ip_default_ttl", "255")
	set(t, "ipv6/conf/nic-a/hop_limit", "99")
	for want, addresses := range map[uint8][2]netip.Addr{255: {a4, b4}, 99: {a6, b6}} {
		a, b := openStation(t, "nic-a", addresses[0], Auto), openStation(t, "nic-b", addresses[1], Auto)
		if got := last(a.reach(b, b.datagram("far"))); a.Traits().HopLimit != want || got.HopLimit != want-1 {
			t.Errorf("%s claims TTL %d and arrives with %d; the default is %d", a.local, a.Traits().HopLimit, got.HopLimit, want)
		}
	}
	early.failsWith(early.datagram("untrue"), "default TTL changed")
}

func softSourcePorts(t *testing.T) {
	const keys = 32
	b, sent := openStation(t, "nic-b", b4, Auto), tap(t, "nic-a")
	// Soft-RoCE ignores labels, which is why it gets a pool.
	for lanes, want := range map[Lanes]int{Auto: keys, Labels: 1} {
		a := openStation(t, "nic-a", a4, lanes)
		for _, dscp := range []uint8{26, 27, 26} {
			for key := range uint16(keys) {
				d := b.datagram(fmt.Sprint(lanes, key))
				d.SourcePort, d.DSCP = 50000+key, dscp
				a.reach(b, d)
			}
		}
		byKey, ports := map[string]uint16{}, map[uint16]bool{}
		for _, d := range sent() {
			if port, seen := byKey[d.payload]; seen && port != d.port {
				t.Errorf("%s left from ports %d and %d", d.payload, port, d.port)
			}
			byKey[d.payload], ports[d.port] = d.port, true
		}
		if len(byKey) != keys || len(ports) != want {
			t.Errorf("%s: %d keys left from %d ports, want %d from %d", lanes, len(byKey), len(ports), keys, want)
		}
	}
}

func softSizes(t *testing.T) {
	a, b := pair(t)
	if mtu := b.Traits().Queue.MaxPayload; mtu != 1024 {
		t.Errorf("the RDMA MTU is %d", mtu)
	}
	for _, size := range []int{0, 1, 1024} {
		a.reach(b, b.datagram(strings.Repeat("x", size)))
	}
	a.failsWith(b.datagram(strings.Repeat("x", 1025)), "RDMA MTU of 1024")

	// IPv6 would drop its addresses below 1280, so this takes a link of its own.
	run(t, "ip -batch -", "link add nic-c type veth peer name nic-d\nlink set nic-c up\nlink set nic-d up\naddress add 10.1.3.2/24 dev nic-c")
	t.Cleanup(func() { tidy("rdma link delete rxe-c", ""); tidy("ip link del nic-c", "") })
	run(t, "rdma link add rxe-c type rxe netdev nic-c", "")
	c := openStation(t, "nic-c", netip.MustParseAddr("10.1.3.2"), Auto)
	large := c.datagram(strings.Repeat("x", 1024))
	c.reach(c, large)
	run(t, "ip link set nic-c mtu 1000", "")
	if _, err := c.Send(large); err == nil {
		t.Error("a datagram past the new MTU counts as sent")
	}
	c.failsWith(large, "RDMA MTU of 512")
}

func softStrangers(t *testing.T) {
	b, answers := openStation(t, "nic-b", b4, Auto), tap(t, "nic-b")
	run(t, "ip -batch -", "link set nic-a mtu 4200\nlink set nic-b mtu 4200")
	defer run(t, "ip -batch -", "link set nic-a mtu 1500\nlink set nic-b mtu 1500")
	run(t, "ip -n router -batch -", "link set to-a mtu 4200\nlink set to-b mtu 4200")
	a := openStation(t, "nic-a", a4, Auto)

	wrong := b.datagram("wrong key")
	wrong.Queue.Key ^= 1
	a.send(wrong)
	if got := a.reach(b, b.datagram("right key")); len(got) != 1 {
		t.Errorf("with a wrong key came %+v", got)
	}

	huge := b.datagram(strings.Repeat("x", 4096))
	huge.Queue.MaxPayload = 4096
	for round := range 3 {
		b.comesToDoubt(false)
		a.send(huge)
		b.comesToDoubt(true)
		a.reach(b, b.datagram(fmt.Sprint("after ", round)))
	}
	fillsEveryBuffer(t, a, b)
	if got := answers(); len(got) != 0 {
		t.Errorf("it answered: %+v", got)
	}
}

func softOverflow(t *testing.T) {
	a, b := pair(t)
	a.reach(b, b.datagram("before"))
	fillsEveryBuffer(t, a, b)
	a.reach(b, b.datagram("after"))
	b.comesToDoubt(false)
}

func fillsEveryBuffer(t *testing.T, a, b station) {
	t.Helper()
	b.comesToDoubt(false)
	// A slow kernel may not have passed all of a flood on by the time of the poll.
	eventually(t, func() error {
		for range maxBuffers + 40 {
			a.send(b.datagram("flood"))
		}
		if got, doubt := b.poll(); len(got) != maxBuffers || !doubt {
			return fmt.Errorf("a flood gave %d arrivals and doubt %t", len(got), doubt)
		}
		return nil
	})
}

func softUnansweredARP(t *testing.T) {
	a, b := pair(t)
	nobody := b.datagram("anyone?")
	nobody.To = netip.MustParseAddrPort("10.1.1.99:0")
	// The kernel takes a second to give up, so only a Send that did not wait for it says this.
	if _, err := a.Send(nobody); !errors.Is(err, transport.ErrNotYet) && !errors.Is(err, unix.ETIMEDOUT) {
		t.Errorf("the first Send gave %v", err)
	}
	a.reach(b, b.datagram("meanwhile"))
	a.failsWith(nobody, "no next hop to 10.1.1.99")

	run(t, "ip -n router address add 10.1.1.99/24 dev to-a", "")
	a.send(nobody)
}

// Soft-RoCE routes each datagram, and breaks the queue pair if it cannot.
func softLostRoute(t *testing.T) {
	a, b, sent := openStation(t, "nic-a", a6, Auto), openStation(t, "nic-b", b6, Auto), tap(t, "nic-a")
	a.reach(b, b.datagram("before"))
	run(t, "ip -6 route replace unreachable fd00:2::/64 table 1", "")
	if _, err := a.Send(b.datagram("unroutable")); err == nil {
		t.Error("a datagram with no route counts as sent")
	}
	run(t, "ip -6 route replace fd00:2::/64 via fd00:1::1 dev nic-a table 1", "")
	a.reach(b, b.datagram("after"))
	sameSource(t, sent(), a6)
}

func sameSource(t *testing.T, sent []wireDatagram, from netip.Addr) {
	t.Helper()
	if len(sent) < 2 || slices.ContainsFunc(sent, func(d wireDatagram) bool { return d.from != from.String() || d.port != sent[0].port }) {
		t.Errorf("one lane of %s left as %+v", from, sent)
	}
}

func softMovedGID(t *testing.T) {
	a, b := pair(t)
	sent := tap(t, "nic-a")
	a.reach(b, b.datagram("before"))
	before, _ := nics.Locate("nic-a", a4)

	run(t, "ip address del 10.1.1.2/24 dev nic-a", "")
	a.failsWith(b.datagram("homeless"), "no RoCE v2 GID for 10.1.1.2")
	a.comesToDoubt(true)
	late := openStation(t, "nic-a", a4, Auto)
	late.failsWith(b.datagram("homeless"), "no RoCE v2 GID")
	late.comesToDoubt(true)

	// The old slot is free only some time after the last handle to it has gone.
	other := netip.MustParseAddr("10.1.1.100")
	eventually(t, func() error {
		other = other.Next()
		run(t, "ip address add "+other.String()+"/32 dev nic-a", "")
		if gid, err := os.ReadFile("/sys/class/infiniband/rxe-a/ports/1/gid_attrs/ndevs/" + strconv.Itoa(before.GID)); len(gid) == 0 {
			return errors.Join(errors.New("no other address took the slot"), err)
		}
		return nil
	})
	run(t, "ip -batch -", "address add 10.1.1.2/24 dev nic-a\nroute replace default via 10.1.1.1 dev nic-a metric 1")
	if got := last(a.reach(b, b.datagram("after"))); got.From != a4 {
		t.Errorf("it came from %s", got.From)
	}
	if after, _ := nics.Locate("nic-a", a4); after.GID == before.GID {
		t.Errorf("the GID stayed at %d", after.GID)
	}
	sameSource(t, sent(), a4)
	late.reach(b, b.datagram("late"))
	b.reach(a, a.datagram("back"))
	a.comesToDoubt(false)
}

func softFlap(t *testing.T) {
	a, b := pair(t)
	sent := tap(t, "nic-a")
	for round := range 2 {
		a.reach(b, b.datagram(fmt.Sprint("before ", round)))
		run(t, "ip -n router link set to-a down", "")
		a.failsWith(b.datagram("cut off"), "the port is down")
		a.comesToDoubt(true)
		run(t, "ip -n router -batch -", "link set to-a up\naddress add fd00:1::1/64 dev to-a")
		a.reach(b, b.datagram(fmt.Sprint("after ", round)))
		b.reach(a, a.datagram(fmt.Sprint("back ", round)))
		a.comesToDoubt(false)
	}
	sameSource(t, sent(), a4)
}

// held describes the kernel's RDMA objects, and this process's descriptors, mappings
// of devices and pinned memory.
func held(t *testing.T) string {
	t.Helper()
	descriptors, _ := os.ReadDir("/proc/self/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	status, _ := os.ReadFile("/proc/self/status")
	_, pinned, _ := strings.Cut(string(status), "VmPin:")
	return fmt.Sprint(len(descriptors), " descriptors, ", strings.Count(string(mappings), "uverbs"), " mappings, ", strings.Fields(pinned)[0], " KiB pinned")
}

func softNoLeak(t *testing.T) {
	b := openStation(t, "nic-b", b4, Auto)
	before := run(t, "rdma resource", "") + held(t)
	for round := range 20 {
		e, err := Open("nic-a", a4, Auto)
		if err != nil {
			t.Fatal(err)
		}
		d := b.datagram(fmt.Sprint("round ", round))
		station{e, t, a4}.reach(b, d)
		for d.SourcePort = range uint16(4) { // their lookups may be under way at Close
			_, _ = e.Send(d)
		}
		if round == 0 && run(t, "rdma resource", "")+held(t) == before {
			t.Fatalf("an open endpoint does not show in %s", before)
		}
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if after := run(t, "rdma resource", "") + held(t); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// softPlainUser runs TestSoftRoCEAsUser in processes that have no privilege.
func softPlainUser(t *testing.T) {
	run(t, "ip link set nic-a mtu 4200", "")
	defer run(t, "ip link set nic-a mtu 1500", "")
	run(t, "chmod a+rx /", "") // an initramfs may keep its root to itself
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ mode, lockableKiB, want string }{
		{"600", "8192", "let this user read and write /dev/infiniband"},
		{"666", "64", "may lock only 64 KiB: raise that"},
		{"666", "8192", "opened 16"},
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -l $1 && exec "$0" -test.run '^TestSoftRoCEAsUser$'`, self, c.lockableKiB)
		cmd.Env = append(os.Environ(), "WEFT_SOFT_ROCE=user")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
		run(t, "sh", "chmod "+c.mode+" /dev/infiniband/uverbs*")
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), c.want) {
			t.Errorf("%+v: %v: %s", c, err, output)
		}
	}
}

func TestSoftRoCEAsUser(t *testing.T) {
	if os.Getenv("WEFT_SOFT_ROCE") != "user" {
		t.Skip("TestSoftRoCE runs it")
	}
	const endpoints = 16
	for range endpoints {
		before := held(t)
		if _, err := Open("nic-a", a4, Auto); err != nil {
			if after := held(t); after != before {
				t.Errorf("a failed Open went from %s to %s", before, after)
			}
			fmt.Println(err)
			return
		}
	}
	fmt.Println("opened", endpoints)
}

// The kernel finishes removing a Soft-RoCE device only when its users have closed it.
func TestSoftRoCEDeviceRemoval(t *testing.T) {
	softRoCE(t)
	for _, c := range []struct {
		nic     string
		local   netip.Addr
		removal string
	}{{"nic-a", a4, "rdma link delete rxe-a"}, {"nic-b", b4, "ip link del nic-b"}} {
		before, removed := held(t), make(chan struct{})
		t.Run(c.removal, func(t *testing.T) {
			s := openStation(t, c.nic, c.local, Auto)
			s.reach(s, s.datagram("still here"))
			go func() {
				defer close(removed)
				tidy(c.removal, "")
			}()
			eventually(t, func() error {
				if _, err := s.Poll(func(transport.Arrival) {}); err == nil || !strings.Contains(err.Error(), "removed") {
					return errors.Join(errors.New("Poll does not say that the device is removed"), err)
				}
				return nil
			})
			s.failsWith(s.datagram("gone"), "removed")
		})
		if t.Failed() {
			return
		}
		<-removed
		if _, err := Open(c.nic, c.local, Auto); !errors.Is(err, transport.ErrNoRDMA) {
			t.Errorf("after %s, Open gave %v", c.removal, err)
		}
		if after := held(t); after != before {
			t.Errorf("it held %s, and after %s %s", before, c.removal, after)
		}
	}

	run(t, "rdma link add rxe-a type rxe netdev nic-a", "")
	a := openStation(t, "nic-a", a4, Auto)
	a.reach(a, a.datagram("anew"))
}
