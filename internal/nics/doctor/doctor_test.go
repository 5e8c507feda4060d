package doctor

import (
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/models"
)

// sound returns a host of two NICs with nothing to change.
func sound() Host {
	host := Host{LockedMemory: NoLimit}
	for i := range byte(2) {
		from := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, i, 0, 9}), 24)
		full := nics.PCIeRate{Speed: 32, Width: 16}
		host.NICs = append(host.NICs, NIC{
			Entry: nics.Entry{Enabled: true, Facts: nics.Facts{
				NIC: models.NIC{Name: fmt.Sprint("rail", i), MTU: 9000, Addresses: []netip.Prefix{from}}, Up: true, Speed: 400000,
				Port: &nics.Port{Device: fmt.Sprint("mlx5_", i), Number: 1, GID: 3, MTU: 4096, Active: true},
				PCIe: []nics.PCIeLink{{Address: "0000:01:00.0", Now: full, Card: full}},
			}},
			VerbsFile:   "/dev/infiniband/uverbs0",
			Routes:      []Route{{From: from, To: netip.AddrFrom4([4]byte{10, 1 - i, 0, 9}), Leaves: true, Gateway: from.Addr().Prev()}},
			AcceptLocal: Setting{All: 1}, ARPIgnore: Setting{Own: 1}, ARPAnnounce: Setting{All: 2},
		})
	}
	return host
}

func TestCheck(t *testing.T) {
	type scene struct {
		*Host
		*Wants
		nic *NIC // rail1
	}
	looping := []Route{{
		From: netip.MustParsePrefix("fd00:1::9/64"), To: netip.MustParseAddr("fd00::9"), Leaves: true, Gateway: netip.MustParseAddr("fd00:1::1"), Loops: true,
	}}
	for name, c := range map[string]struct {
		change func(scene)
		// want has each finding that is not ok, as level, check and fix.
		want string
	}{
		"sound":                {func(scene) {}, ""},
		"set down":             {func(s scene) { s.nic.Enabled, s.nic.Up = false, false }, "problem link: ip link set dev rail1 up"},
		"no carrier":           {func(s scene) { s.nic.Up, s.nic.Port.Active, s.nic.Speed = false, false, 10 }, "problem link: ethtool rail1"},
		"no address":           {func(s scene) { s.nic.Addresses = nil }, "warning nics: ip -brief address\nproblem address: ip address show dev rail1"},
		"spare":                {func(s scene) { s.NICs = append(s.NICs, NIC{Entry: nics.Entry{Spare: true}}) }, "warning link: ip link set dev '' up\nwarning address: ip address show dev ''"},
		"vanished":             {func(s scene) { s.Missing = []string{"rail2"} }, "problem interfaces: ip -brief link"},
		"outside the prefixes": {func(s scene) { s.Prefixes = s.NICs[0].Addresses }, "problem prefixes: ip address show dev rail1"},
		"partly outside": {func(s scene) {
			s.Prefixes, s.nic.Addresses = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, append(s.nic.Addresses, looping[0].From)
		}, "warning prefixes: ip address show dev rail1"},
		"slow":            {func(s scene) { s.nic.Speed = 100000 }, "problem speed: ethtool rail1"},
		"small RDMA MTU":  {func(s scene) { s.nic.MTU, s.nic.Port.MTU = 1500, 1024 }, "problem mtu: ip link set dev rail1 mtu 9000"},
		"same RDMA MTU":   {func(s scene) { s.nic.MTU = 4200 }, "warning mtu: ip link set dev rail1 mtu 9000"},
		"demanded MTU":    {func(s scene) { s.nic.MTU, s.MTU = 4200, 4200 }, "problem mtu: ip link set dev rail0 mtu 4200"},
		"one has no RDMA": {func(s scene) { s.nic.Port = nil }, "problem rdma: rdma link show"},
		"none has RDMA":   {func(s scene) { s.NICs[0].Port, s.nic.Port, s.Built = nil, nil, false }, "warning rdma: rdma link show\nwarning rdma: rdma link show"},
		"UDP by choice":   {func(s scene) { s.nic.Port, s.Built, s.OnlyUDP = nil, false, true }, ""},
		"not built":       {func(s scene) { s.Built = false }, "problem verbs: apt-get install libibverbs-dev && make build"},
		"no uverbs":       {func(s scene) { s.nic.VerbsFile = "" }, "problem rdma: modprobe ib_uverbs"},
		"no device file":  {func(s scene) { s.nic.Access = fs.ErrNotExist }, "problem rdma: ls -l /dev/infiniband"},
		"no access":       {func(s scene) { s.nic.Access = fs.ErrPermission }, "problem rdma: chmod a+rw /dev/infiniband/uverbs0"},
		"port inactive":   {func(s scene) { s.nic.Port.Active = false }, "problem rdma: rdma link show mlx5_1/1"},
		"no GID":          {func(s scene) { s.nic.NoGID = s.nic.Addresses }, "problem gid: grep -rs . /sys/class/infiniband/mlx5_1/ports/1/gid_attrs"},
		"narrow PCIe":     {func(s scene) { s.nic.PCIe[0].Now.Width = 8 }, "problem pcie: lspci -vv -s 0000:01:00.0"},
		"old slot, enough": {func(s scene) {
			link := &s.nic.PCIe[0]
			link.Now.Speed, link.Speed = 16, 100000
			link.Slot = link.Now
		}, "warning pcie: lspci -vv -s 0000:01:00.0"},
		"little memory": {func(s scene) { s.LockedMemory = 64 << 10 }, "problem memlock: ulimit -l unlimited"},
		"some memory":   {func(s scene) { s.LockedMemory = 8 << 20 }, "warning memlock: ulimit -l unlimited"},
		"no gateway": {func(s scene) { s.nic.Routes[0].Gateway, s.Tables = netip.Addr{}, []int{1001, 1003} },
			"problem routing: ip route add default via 10.1.0.1 dev rail1 table 1004 && ip rule add from 10.1.0.9 table 1004"},
		"by another NIC": {func(s scene) {
			s.nic.Routes[0].Leaves, s.nic.Gateways = false, []netip.Addr{netip.MustParseAddr("10.1.0.254")}
		},
			"problem routing: ip route add default via 10.1.0.254 dev rail1 table 1002 && ip rule add from 10.1.0.9 table 1002"},
		"IPv6 loops back": {func(s scene) { s.LocalFirst, s.nic.Routes = true, looping },
			"problem loopback: ip -6 rule add pref 2 table local && ip -6 rule del pref 0 table local\n" +
				"problem routing: ip -6 route add default via fd00:1::1 dev rail1 table 1002 && ip -6 rule add pref 1 from fd00:1::9 iif lo table 1002"},
		"IPv6 with UDP":        {func(s scene) { s.LocalFirst, s.nic.Routes, s.OnlyUDP = true, looping, true }, ""},
		"strict, in hardware":  {func(s scene) { s.nic.RPFilter.All = 1 }, "warning rp_filter: sysctl -w net/ipv4/conf/rail1/rp_filter=2"},
		"strict, with UDP":     {func(s scene) { s.nic.RPFilter.Own, s.OnlyUDP = 1, true }, "problem rp_filter: sysctl -w net/ipv4/conf/rail1/rp_filter=2"},
		"loose beats strict":   {func(s scene) { s.nic.RPFilter = Setting{All: 1, Own: 2} }, ""},
		"local, with SoftRoCE": {func(s scene) { s.nic.AcceptLocal.All, s.nic.Port.Driver = 0, "rxe" }, "problem accept_local: sysctl -w net/ipv4/conf/rail1/accept_local=1"},
		"announces any":        {func(s scene) { s.nic.ARPAnnounce.All = 0 }, "warning arp: sysctl -w net/ipv4/conf/rail1/arp_announce=2"},
		"answers for a sibling in its subnet": {func(s scene) { s.nic.ARPIgnore.Own, s.nic.Routes[0].To = 0, netip.MustParseAddr("10.1.0.10") },
			"problem arp: sysctl -w net/ipv4/conf/rail1/arp_ignore=1"},
		"answers nobody": {func(s scene) { s.nic.ARPIgnore.All = 8 }, "problem arp: sysctl -w net/ipv4/conf/rail1/arp_ignore=1 net/ipv4/conf/all/arp_ignore=1"},
	} {
		host, wants := sound(), Wants{Built: true}
		c.change(scene{&host, &wants, &host.NICs[1]})
		var got []string
		for _, f := range slices.DeleteFunc(Check(host, wants), func(f Finding) bool { return f.Level == OK && f.Fix == "" }) {
			got = append(got, fmt.Sprintf("%s %s: %s", f.Level, f.Check, f.Fix))
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
