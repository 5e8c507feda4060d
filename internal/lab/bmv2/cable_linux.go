package bmv2

import (
	"errors"
	"fmt"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/models"
)

// forwardLLDP is the bit of a bridge's group_fwd_mask for 01:80:c2:00:00:0e.
const forwardLLDP = 1 << 0x0e

// A port is a veth in a node. Its other end, the plug, is in the cables'
// namespace, bridged to the plug of the far port. Taking both plugs down takes
// the carrier from both ports while they stay configured, as pulling a cable does.
type port struct {
	plug netlink.Link
	tap  *os.File
}

func (f *Fabric) lay(index int, cable models.Link) error {
	bridge := &netlink.Bridge{
		LinkAttrs:         netlink.NewLinkAttrs(),
		MulticastSnooping: new(false), AgeingTime: new(uint32(0)), GroupFwdMask: new(uint16(forwardLLDP)),
	}
	bridge.Name, bridge.Flags = fmt.Sprintf("cable%d", index), unix.IFF_UP
	if err := f.cables.netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("making a bridge: %w", err)
	}
	return errors.Join(f.addPort(cable.From, bridge, "a"), f.addPort(cable.To, bridge, "b"))
}

// addPort makes both ends of the veth side by side and then moves one, so that
// their indices differ. The kernel reports a change of carrier at once only
// then, and otherwise up to a second late.
func (f *Fabric) addPort(name models.Port, bridge *netlink.Bridge, side string) error {
	node, cables := f.nodes[name.Node], f.cables.netlink
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MasterIndex, attrs.Flags = bridge.Name+side, bridge.Index, unix.IFF_UP
	plug := netlink.NewVeth(attrs)
	plug.PeerName = name.Name
	if err := cables.LinkAdd(plug); err != nil {
		return fmt.Errorf("making a veth: %w", err)
	}
	link, err := cables.LinkByName(name.Name)
	if err == nil {
		err = cables.LinkSetNsFd(link, int(node.handle))
	}
	if err == nil {
		link, err = node.up(name.Name)
	}
	if err != nil {
		return err
	}
	return node.do(func() error {
		if err := disableOffload(name.Name); err != nil {
			return fmt.Errorf("turning offload off: %w", err)
		}
		tap, err := openTap(link.Attrs().Index)
		if err != nil {
			return err
		}
		f.ports[name] = &port{plug: plug, tap: tap}
		f.watchers.Go(func() { readTap(tap, func(frame []byte) { f.config.Observer.Arrived(name, frame) }) })
		return nil
	})
}

// disableOffload makes the kernel finish its packets. BMv2 forwards the bytes
// that it is given, with no checksum and at any size.
func disableOffload(name string) error {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return err
	}
	defer tool.Close()
	return tool.Change(name, map[string]bool{"tx-checksum-ip-generic": false})
}

func (f *Fabric) watchCarrier(node string) error {
	updates := make(chan netlink.LinkUpdate)
	if err := netlink.LinkSubscribeAt(f.nodes[node].handle, updates, f.quit); err != nil {
		return err
	}
	f.watchers.Go(func() {
		for update := range updates {
			f.config.Observer.Carrier(models.Port{Node: node, Name: update.Attrs().Name}, update.Flags&unix.IFF_LOWER_UP != 0)
		}
	})
	return nil
}

// Send puts a frame on a port's cable. A fault may refuse it, which is a loss
// like any other.
func (f *Fabric) Send(from models.Port, frame []byte) { _, _ = f.ports[from].tap.Write(frame) }

// Counters returns the kernel's totals for a port, or zeros if it has gone.
func (f *Fabric) Counters(name models.Port) models.Counters {
	link, err := f.nodes[name.Node].netlink.LinkByName(name.Name)
	if err != nil || link.Attrs().Statistics == nil {
		return models.Counters{}
	}
	s := link.Attrs().Statistics
	return models.Counters{
		InOctets: s.RxBytes, InPackets: s.RxPackets, InErrors: s.RxErrors, InFCSErrors: s.RxCrcErrors, InDiscards: s.RxMissedErrors,
		OutOctets: s.TxBytes, OutPackets: s.TxPackets, OutDiscards: s.TxDropped,
	}
}

// SetPlugged pulls a cable, or puts it back.
func (f *Fabric) SetPlugged(cable models.Link, plugged bool) error {
	set := f.cables.netlink.LinkSetDown
	if plugged {
		set = f.cables.netlink.LinkSetUp
	}
	return errors.Join(set(f.ports[cable.From].plug), set(f.ports[cable.To].plug))
}

// SetLoss drops a share of what a port sends, before the kernel counts it.
func (f *Fabric) SetLoss(link models.Link, loss models.Share) error {
	const resolution = 1e9
	conn, err := nftables.New(nftables.WithNetNSFd(int(f.nodes[link.From.Node].handle)))
	if err != nil {
		return err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyNetdev, Name: "fault-" + link.From.Name})
	conn.DelTable(table) // which fails for a table that was not first added
	if loss > 0 {
		conn.AddTable(table)
		chain := conn.AddChain(&nftables.Chain{
			Table: table, Name: "loss", Type: nftables.ChainTypeFilter,
			Hooknum: nftables.ChainHookEgress, Priority: nftables.ChainPriorityFilter, Device: link.From.Name,
		})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Numgen{Register: 1, Type: unix.NFT_NG_RANDOM, Modulus: resolution},
			&expr.Byteorder{SourceRegister: 1, DestRegister: 1, Op: expr.ByteorderHton, Len: 4, Size: 4},
			&expr.Cmp{Register: 1, Op: expr.CmpOpLt, Data: binaryutil.BigEndian.PutUint32(uint32(loss * resolution))},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("setting the loss with nftables, which takes Linux 5.16 or later: %w", err)
	}
	return nil
}
