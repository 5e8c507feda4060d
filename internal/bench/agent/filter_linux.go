package agent

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/models"
)

// Offsets in the IPv4 header, and from the UDP header. The last is of the low 16 bits
// of a probe's sequence number.
const (
	sourceHostOffset = 12 + 1
	portsOffset      = 0
	seqOffset        = 8 + 22
)

// A filter counts the probes that the router forwards, and drops the doomed.
type filter struct {
	router namespace
	chain  *nftables.Chain
}

func newFilter(router namespace, lossy models.Flow, d doom) (filter, error) {
	table := &nftables.Table{Name: "weft", Family: nftables.TableFamilyIPv4}
	f := filter{router, &nftables.Chain{Name: "forward", Table: table, Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter}}
	var nft nftables.Conn
	nft.AddTable(table)
	nft.AddChain(f.chain)

	doomed := &nftables.Set{Table: table, Name: "doomed", KeyType: nftables.TypeInetService}
	var elements []nftables.SetElement
	for seq := range d {
		elements = append(elements, nftables.SetElement{Key: binary.BigEndian.AppendUint16(nil, seq)})
	}
	if err := nft.AddSet(doomed, elements); err != nil {
		return f, err
	}

	count := []expr.Any{&expr.Counter{}}
	udp := []expr.Any{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{unix.IPPROTO_UDP}}}
	// No other lane has the lossy one's source port.
	onLossy := slices.Concat(udp, has(expr.PayloadBaseTransportHeader, portsOffset, binary.BigEndian.AppendUint16(nil, lossy.Src.Port())...))
	for _, rule := range [][]expr.Any{ // in the order of the fields of counts
		slices.Concat(udp, count),
		slices.Concat(udp, has(expr.PayloadBaseNetworkHeader, sourceHostOffset, byte(measured)), count),
		slices.Concat(onLossy, count),
		slices.Concat(onLossy, []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: seqOffset, Len: 2},
			&expr.Lookup{SourceRegister: 1, SetName: doomed.Name, SetID: doomed.ID}, &expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop},
		}),
	} {
		nft.AddRule(&nftables.Rule{Table: table, Chain: f.chain, Exprs: rule})
	}
	if err := router.do(nft.Flush); err != nil {
		return f, fmt.Errorf("giving the router its rules, which takes a kernel with nftables: %w", err)
	}
	return f, nil
}

func has(base expr.PayloadBase, offset uint32, data ...byte) []expr.Any {
	return []expr.Any{&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(data))}, &expr.Cmp{Register: 1, Data: data}}
}

func (f filter) read() (c counts, _ error) {
	var rules []*nftables.Rule
	if err := f.router.do(func() (err error) { rules, err = new(nftables.Conn).GetRules(f.chain.Table, f.chain); return err }); err != nil {
		return c, fmt.Errorf("reading the router's counters: %w", err)
	}
	fields := []*uint64{&c.sent, &c.byMeasured, &c.onLossy, &c.dropped}
	for i, rule := range rules {
		for _, e := range rule.Exprs {
			if counter, ok := e.(*expr.Counter); ok {
				*fields[i] = counter.Packets
			}
		}
	}
	return c, nil
}
