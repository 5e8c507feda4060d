package nics

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/Mellanox/rdmamap"

	"github.com/weft-sdn/weft/models"
)

// A tree stands in for /sys, with the same symbolic links. Tests that use one cannot run in parallel.
type tree struct {
	testing.TB
	root string
}

func newTree(t testing.TB) tree {
	old, root := rdmamap.RdmaClassDir, t.TempDir()
	rdmamap.RdmaClassDir = root + "/class/infiniband"
	t.Cleanup(func() { rdmamap.RdmaClassDir = old })
	return tree{t, root}
}

func (t tree) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// set writes pairs of names and values in a directory.
func (t tree) set(dir string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(t.root, dir, pairs[i])
		t.must(os.MkdirAll(filepath.Dir(path), 0o700))
		t.must(os.WriteFile(path, []byte(pairs[i+1]+"\n"), 0o600))
	}
}

func (t tree) link(from, to string) {
	t.Helper()
	t.must(os.MkdirAll(filepath.Dir(filepath.Join(t.root, from)), 0o700))
	t.must(os.Symlink(filepath.Join(t.root, to), filepath.Join(t.root, from)))
}

func (t tree) remove(path string) { t.must(os.RemoveAll(filepath.Join(t.root, path))) }

// netdev makes one that is up, with the address 10.n.0.2.
func (t tree) netdev(name string, n int, lowers ...string) models.NIC {
	address := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(n), 0, 2}), 24)
	nic := models.NIC{Name: name, MAC: models.MAC{2, 5: byte(n)}, MTU: 9000, Addresses: []netip.Prefix{address}}
	t.set("class/net/"+name, "address", net.HardwareAddr(nic.MAC[:]).String(), "mtu", "9000", "carrier", "1", "carrier_down_count", "7", "speed", "400000", "dev_port", "0")
	for _, lower := range lowers {
		t.link("class/net/"+name+"/lower_"+lower, "class/net/"+lower)
	}
	return nic
}

func slotDir(n int) string { return fmt.Sprint("devices/slot", n) }
func cardDir(n int) string { return fmt.Sprintf("%s/0000:%02x:00.0", slotDir(n), n) }
func portDir(n int) string { return fmt.Sprintf("class/infiniband/mlx5_%d/ports/1", n) }

func (t tree) device(name, home string) {
	t.set(home+"/infiniband/"+name, "node_type", "1: CA", "ports/1/link_layer", "Ethernet", "ports/1/state", "4: ACTIVE")
	t.link("class/infiniband/"+name, home+"/infiniband/"+name)
}

// card makes railN on mlx5_N, with its RoCE v2 GID in slot 3.
func (t tree) card(n int) models.NIC {
	nic, device := t.netdev(fmt.Sprint("rail", n), n), fmt.Sprint("mlx5_", n)
	t.set(slotDir(n), "max_link_speed", "32.0 GT/s PCIe", "max_link_width", "16")
	t.set(cardDir(n), "max_link_speed", "32.0 GT/s PCIe", "max_link_width", "16", "current_link_speed", "32.0 GT/s PCIe", "current_link_width", "16")
	t.device(device, cardDir(n))
	t.link(cardDir(n)+"/driver", "bus/pci/drivers/mlx5_core")
	t.link("class/infiniband/"+device+"/device", cardDir(n))
	t.link("class/net/"+nic.Name+"/device", cardDir(n))
	t.gids(portDir(n), 0, nic.Name, netip.MustParseAddr("fe80::1"))
	t.gids(portDir(n), 2, nic.Name, first(nic))
	return nic
}

// gids fills a slot for RoCE v1, and the next for v2.
func (t tree) gids(port string, slot int, netdev string, address netip.Addr) {
	for i, kind := range []string{"IB/RoCE v1", "RoCE v2"} {
		name := fmt.Sprint(slot + i)
		t.set(port, "gids/"+name, netip.AddrFrom16(address.As16()).StringExpanded(), "gid_attrs/types/"+name, kind, "gid_attrs/ndevs/"+name, netdev)
	}
}

func (t tree) dropGID(port string, slot int) {
	t.set(port, fmt.Sprint("gids/", slot), netip.IPv6Unspecified().StringExpanded())
	t.remove(fmt.Sprint(port, "/gid_attrs/types/", slot))
	t.remove(fmt.Sprint(port, "/gid_attrs/ndevs/", slot))
}

func first(nic models.NIC) netip.Addr { return nic.Addresses[0].Addr() }
