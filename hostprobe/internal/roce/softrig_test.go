//go:build verbs && cgo && linux

package roce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/internal/transport"
)

// The two NICs of the rig, "nic-a" and "nic-b", are joined by a router. Their RDMA MTU is 1024.
var (
	a4, b4 = netip.MustParseAddr("10.1.1.2"), netip.MustParseAddr("10.1.2.2")
	a6, b6 = netip.MustParseAddr("fd00:1::2"), netip.MustParseAddr("fd00:2::2")
)

// softRoCE builds the rig in the first network namespace, so it is for a virtual machine only.
func softRoCE(t *testing.T) {
	t.Helper()
	if os.Getenv("WEFT_SOFT_ROCE") != "1" {
		t.Skip("it needs a guest with Soft-RoCE: make test-rdma")
	}
	t.Cleanup(func() {
		tidy("rdma link delete rxe-a", "")
		tidy("rdma link delete rxe-b", "")
		tidy("ip -force -6 -batch -", `link del nic-a
			link del nic-b
			netns del router
			rule add pref 0 lookup local
			rule del pref 9
			rule del pref 1
			rule del pref 2`)
	})
	set(t, "ipv4/conf/all/accept_local", "1")
	set(t, "ipv6/conf/default/accept_dad", "0")
	run(t, "ip -batch -", `netns add router
		link add nic-a type veth peer name to-a netns router
		link add nic-b type veth peer name to-b netns router`)
	run(t, "ip netns exec router sysctl -w net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.to-a.accept_dad=0 net.ipv6.conf.to-b.accept_dad=0", "")
	run(t, "ip -n router -batch -", `link set to-a up
		link set to-b up
		address add 10.1.1.1/24 dev to-a
		address add 10.1.2.1/24 dev to-b
		address add fd00:1::1/64 dev to-a
		address add fd00:2::1/64 dev to-b`)
	run(t, "ip -batch -", `link set nic-a up
		link set nic-b up
		address add 10.1.1.2/24 dev nic-a
		address add 10.1.2.2/24 dev nic-b
		route add default via 10.1.1.1 dev nic-a metric 1
		route add default via 10.1.2.1 dev nic-b metric 2`)
	// IPv6 takes the loopback to an address of this host, unless a rule comes before the local table.
	run(t, "ip -6 -batch -", `address add fd00:1::2/64 dev nic-a
		address add fd00:2::2/64 dev nic-b
		route add fd00:2::/64 via fd00:1::1 dev nic-a table 1
		route add fd00:1::/64 via fd00:2::1 dev nic-b table 2
		rule add pref 1 from fd00:1::2 iif lo lookup 1
		rule add pref 2 from fd00:2::2 iif lo lookup 2
		rule add pref 9 lookup local
		rule del pref 0`)
	run(t, "rdma link add rxe-a type rxe netdev nic-a", "")
	run(t, "rdma link add rxe-b type rxe netdev nic-b", "")
}

func execute(ctx context.Context, command, input string) ([]byte, error) {
	words := strings.Fields(command)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	return cmd.CombinedOutput()
}

func run(t *testing.T, command, input string) string {
	t.Helper()
	output, err := execute(t.Context(), command, input)
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
	return string(output)
}

// tidy removes what may be gone already.
func tidy(command, input string) { _, _ = execute(context.Background(), command, input) }

// set changes a sysctl under net until the test ends.
func set(t *testing.T, name, value string) {
	t.Helper()
	path := "/proc/sys/net/" + name
	before, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(path, []byte(value), 0)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.WriteFile(path, before, 0) })
}

// eventually retries until try succeeds, for longer than the slowest machine needs.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		late := time.Now().After(deadline)
		if err := try(); err == nil {
			return
		} else if late {
			t.Fatal(err)
		}
	}
}

// A station is a real endpoint.
type station struct {
	transport.Endpoint
	t     *testing.T
	local netip.Addr
}

func openStation(t *testing.T, nic string, local netip.Addr, lanes Lanes) station {
	t.Helper()
	e, err := Open(nic, local, lanes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return station{e, t, local}
}

func (s station) datagram(payload string) transport.Datagram {
	return transport.Datagram{SourcePort: 50000, To: netip.AddrPortFrom(s.local, 0), Queue: s.Traits().Queue, DSCP: 26, Payload: []byte(payload)}
}

// send returns once the datagram has left. A copy may have left before it.
func (s station) send(d transport.Datagram) {
	s.t.Helper()
	eventually(s.t, func() error {
		_, err := s.Send(d)
		return err
	})
}

func (s station) failsWith(d transport.Datagram, words string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if _, err := s.Send(d); err == nil || !strings.Contains(err.Error(), words) {
			return errors.Join(fmt.Errorf("Send does not fail with %q", words), err)
		}
		return nil
	})
}

func (s station) poll() (arrivals []transport.Arrival, doubt bool) {
	s.t.Helper()
	return poll(s.t, s)
}

func (s station) comesToDoubt(want bool) {
	s.t.Helper()
	eventually(s.t, func() error {
		if _, doubt := s.poll(); doubt != want {
			return fmt.Errorf("doubt is still %t", doubt)
		}
		return nil
	})
}

// reach sends until the datagram arrives, and returns all that came, with it last.
func (s station) reach(to station, d transport.Datagram) (all []transport.Arrival) {
	s.t.Helper()
	eventually(s.t, func() error {
		_, err := s.Send(d)
		arrivals, _ := to.poll()
		for _, arrival := range arrivals {
			if all = append(all, arrival); bytes.Equal(arrival.Payload, d.Payload) {
				return nil
			}
		}
		return errors.Join(errors.New("nothing arrived"), err)
	})
	return all
}

func last(arrivals []transport.Arrival) transport.Arrival { return arrivals[len(arrivals)-1] }

// A wireDatagram is RoCE as a NIC sent it.
type wireDatagram struct {
	from, payload string
	port          uint16
}

// tap returns a function that gives the RoCE datagrams that a NIC has sent since the last call.
func tap(t *testing.T, nic string) func() []wireDatagram {
	t.Helper()
	const allProtocols, rocePort, transportHeaders, checksum = unix.ETH_P_ALL << 8, 4791, 20, 4
	link, err := net.InterfaceByName(nic)
	if err != nil {
		t.Fatal(err)
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	if err := errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 16<<20),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: allProtocols, Ifindex: link.Index})); err != nil {
		t.Fatal(err)
	}
	return func() (sent []wireDatagram) {
		for frame := make([]byte, 2048); ; {
			n, err := unix.Read(fd, frame)
			if err != nil {
				return sent
			}
			packet := gopacket.NewPacket(frame[:n], layers.LayerTypeEthernet, gopacket.Default)
			if udp, ok := packet.TransportLayer().(*layers.UDP); ok && udp.DstPort == rocePort && bytes.Equal(frame[6:12], link.HardwareAddr) {
				payload := bytes.TrimRight(udp.Payload[transportHeaders:len(udp.Payload)-checksum], "\x00")
				sent = append(sent, wireDatagram{packet.NetworkLayer().NetworkFlow().Src().String(), string(payload), uint16(udp.SrcPort)})
			}
		}
	}
}
