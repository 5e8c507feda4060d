// Package doctor checks that a host is set up to probe, and says what to change. Read
// only asks the kernel, and Check is pure.
package doctor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/internal/nics"
)

// A Host is what Read found.
type Host struct {
	NICs []NIC
	// Missing are the names and patterns that match no NIC.
	Missing []string
	// LockedMemory is the limit in bytes, or NoLimit.
	LockedMemory uint64
	// Tables are the routing tables in use.
	Tables []int
	// LocalFirst says that no IPv6 rule can come before the one for the host's own addresses.
	LocalFirst bool
}

// NoLimit is that of locked memory that has none.
const NoLimit = ^uint64(0)

// A NIC is one of a host's, with the kernel's settings for it.
type NIC struct {
	nics.Entry
	// VerbsFile is empty if the kernel offers none. Access says why it cannot be opened.
	VerbsFile string
	Access    error
	// Routes lead to the other NICs, and Gateways are those of any route out of this one.
	Routes   []Route
	Gateways []netip.Addr

	RPFilter, AcceptLocal, ARPIgnore, ARPAnnounce Setting
}

// A Setting of IPv4 has a value for all NICs, and one for each.
type Setting struct{ All, Own int }

// value is what the kernel goes by, for those that are read here.
func (s Setting) value() int { return max(s.All, s.Own) }

// A Route is the kernel's choice for a packet from an address of a NIC to one of a sibling.
type Route struct {
	From    netip.Prefix
	To      netip.Addr
	Sibling string
	// Leaves says that it goes out of the NIC. Gateway is zero if it has none.
	Leaves  bool
	Gateway netip.Addr
	// Loops says that RoCE, which has no socket to bind to the NIC, is given the loopback instead.
	Loops bool
}

// Wants are what a host is held to.
type Wants struct {
	// MTU is zero if any will do.
	MTU int
	// Built says that this agent has verbs. OnlyUDP and OnlyVerbs follow --transport.
	Built, OnlyUDP, OnlyVerbs bool
	// Prefixes, if there are any, hold all that may be probed.
	Prefixes []netip.Prefix
}

// A Level says how much a finding matters.
type Level string

// A Problem keeps probes or jobs from working as they should, and a Warning may.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// A Finding is the result of one check.
type Finding struct {
	// NIC is empty if it concerns the whole host.
	NIC   string `json:"nic"`
	Check string `json:"check"`
	Level Level  `json:"level"`
	Text  string `json:"text"`
	// Fix is a shell command that cures it, or that shows more where no command can.
	Fix string `json:"fix"`
}

func fine(format string, args ...any) Finding {
	return Finding{Level: OK, Text: fmt.Sprintf(format, args...)}
}

func (l Level) of(fault nics.Fault) Finding { return l.with(fault.Fix, "%s", fault.Text) }

func (l Level) with(fix, format string, args ...any) Finding {
	return Finding{Level: l, Text: fmt.Sprintf(format, args...), Fix: fix}
}

func problemIf(grave bool) Level {
	if grave {
		return Problem
	}
	return Warning
}

type exam struct {
	Host
	wants Wants
	// fabric holds the NICs that have an address. They are each other's siblings.
	fabric []NIC
	facts  []nics.Facts
}

// Check returns the findings on the host, and then those on each NIC.
func Check(host Host, wants Wants) (findings []Finding) {
	e := exam{Host: host, wants: wants}
	for _, nic := range host.NICs {
		if len(nic.Addresses) > 0 {
			e.fabric, e.facts = append(e.fabric, nic), append(e.facts, nic.Facts)
		}
	}
	// A check that does not apply gives the zero finding.
	add := func(nic, check string, f Finding) {
		if f.NIC, f.Check = nic, check; f.Level != "" {
			findings = append(findings, f)
		}
	}
	add("", "nics", e.count())
	for _, name := range host.Missing {
		add("", "interfaces", Problem.with("ip -brief link", "no Ethernet interface matches %q; if that NIC should be here, see the kernel's log", name))
	}
	add("", "verbs", e.verbs())
	add("", "memlock", e.memlock())
	add("", "loopback", e.loopback())
	for _, nic := range host.NICs {
		add(nic.Name, "link", link(nic))
		add(nic.Name, "address", address(nic))
		if len(nic.Addresses) == 0 {
			continue
		}
		add(nic.Name, "prefixes", e.prefixes(nic))
		add(nic.Name, "speed", e.speed(nic))
		add(nic.Name, "mtu", e.mtu(nic))
		add(nic.Name, "rdma", e.rdma(nic))
		add(nic.Name, "gid", gid(nic))
		add(nic.Name, "pcie", pcie(nic))
		add(nic.Name, "routing", e.routing(nic))
		if slices.ContainsFunc(e.fabric, func(other NIC) bool { return other.Name != nic.Name && other.hasIPv4() }) && nic.hasIPv4() {
			add(nic.Name, "rp_filter", e.rpFilter(nic))
			add(nic.Name, "accept_local", e.acceptLocal(nic))
			add(nic.Name, "arp", e.arp(nic))
		}
	}
	return findings
}

// Obstacles returns the problems that keep probes from passing between a host's own NICs,
// and would look like loss in the network.
func Obstacles(host Host, wants Wants) []Finding {
	return problems(host, wants, "routing", "rp_filter", "accept_local", "arp")
}

// Defects returns the problems that probes would get round, by leaving a NIC out, by
// using UDP or by being smaller.
func Defects(host Host, wants Wants) []Finding {
	return problems(host, wants, "interfaces", "rdma", "mtu")
}

func problems(host Host, wants Wants, checks ...string) []Finding {
	return slices.DeleteFunc(Check(host, wants), func(f Finding) bool { return f.Level != Problem || !slices.Contains(checks, f.Check) })
}

func (n NIC) hasIPv4() bool {
	return slices.ContainsFunc(n.Addresses, func(a netip.Prefix) bool { return a.Addr().Is4() })
}

func (e exam) hasRDMA() bool {
	return slices.ContainsFunc(e.fabric, func(n NIC) bool { return n.Port != nil })
}

func (e exam) count() Finding {
	switch len(e.fabric) {
	case 0:
		return Problem.with("ip -brief address", "no NIC has an address, so the agent cannot start")
	case 1:
		return Warning.with("ip -brief address", "only %s has an address, so the host cannot probe itself", e.fabric[0].Name)
	}
	return fine("%d have an address", len(e.fabric))
}

func (e exam) prefixes(nic NIC) Finding {
	if len(e.wants.Prefixes) == 0 {
		return Finding{}
	}
	outside := slices.DeleteFunc(slices.Clone(nic.Addresses), func(a netip.Prefix) bool {
		return slices.ContainsFunc(e.wants.Prefixes, func(p netip.Prefix) bool { return p.Contains(a.Addr()) })
	})
	if len(outside) == 0 {
		return fine("inside --prefixes")
	}
	return problemIf(len(outside) == len(nic.Addresses)).with("ip address show dev "+nics.Quote(nic.Name),
		"%s is outside --prefixes, so the agent will not probe it; widen them, or leave the NIC out with --interfaces", outside[0].Addr())
}

func (e exam) verbs() Finding {
	switch {
	case e.wants.Built:
		return fine("this agent was built with libibverbs")
	case e.wants.OnlyVerbs || e.hasRDMA() && !e.wants.OnlyUDP:
		return Problem.with("apt-get install libibverbs-dev && make build", "this agent was built without libibverbs, so it cannot probe with RoCE; build it again in Weft's source")
	}
	return fine("this agent was built without libibverbs, and probes with UDP")
}

func (e exam) memlock() Finding {
	switch {
	case !e.hasRDMA():
		return Finding{}
	case e.LockedMemory == NoLimit:
		return fine("no limit on locked memory")
	}
	// That is about the least with which the agent opens a NIC.
	const perNIC = 256 << 10
	return problemIf(e.LockedMemory < perNIC*uint64(len(e.fabric))).with("ulimit -l unlimited",
		"locked memory is limited to %d KiB, and RDMA locks all of its buffers; a service needs LimitMEMLOCK=infinity", e.LockedMemory>>10)
}
