package mesh

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weft-sdn/weft/internal/names"
)

// minProbes is how many must have left a NIC, and been meant for it, to call it healthy.
const minProbes = 100

// maxVoided is how many probes may have been voided for each that was judged. One overflow
// voids a second, which can be most of a short check.
const maxVoided = 4

// A Kind says where the trouble is.
type Kind string

// The kinds of verdict.
const (
	Healthy Kind = "healthy"
	// NIC includes its cable, and whatever else all of its traffic crosses.
	NIC     Kind = "nic"
	Host    Kind = "host"
	Network Kind = "network"
	Unknown Kind = "unknown"
)

// A Verdict is what a survey proves.
type Verdict struct {
	Kind Kind `json:"verdict"`
	// NICs are those at fault, in a verdict on NICs or on the host.
	NICs    []string `json:"at_fault"`
	Reasons []string `json:"reasons"`
	// Suspects index the lanes on which more probes could settle what is still open.
	Suspects []int `json:"-"`
}

// Judge gives the verdict. The host's own faults come first, since they spoil the probes.
func Judge(s Survey, maxLoss float64) Verdict {
	j := judge{nics: s.NICs, lanes: s.bundle(), maxLoss: maxLoss}
	if faults := slices.Concat(s.Faults, j.stayed(), j.blocked(s.Obstacles)); len(faults) > 0 {
		v := Verdict{Kind: Host}
		for _, fault := range faults {
			if v.Reasons = append(v.Reasons, fault.Text); fault.NIC != "" && !slices.Contains(v.NICs, fault.NIC) {
				v.NICs = append(v.NICs, fault.NIC)
			}
		}
		return v
	}
	if len(s.NICs) < 2 {
		return Verdict{Kind: Unknown, Reasons: []string{"a mesh needs two NICs, and this host has " + names.Count(len(s.NICs), "NIC", "NICs") + " to probe; check --interfaces"}}
	}
	v := j.loss()
	if held := j.held(); len(held) > 0 {
		// Whatever pauses one NIC may also make probes late or drop them, on the way to any.
		if v.Kind == NIC || v.Kind == Network {
			held = append(held, v.Reasons[0])
		}
		return Verdict{Kind: Unknown, Reasons: held}
	}
	return v
}

func (s Survey) bundle() bundle {
	b := make(bundle, len(s.Lanes))
	for i := range s.Lanes {
		b[i] = &s.Lanes[i]
	}
	return b
}

type judge struct {
	nics    []string
	lanes   bundle
	maxLoss float64
}

// stayed finds the NICs whose probes never reached a switch.
func (j judge) stayed() (faults []Fault) {
	for _, nic := range j.nics {
		out := j.lanes.where(func(l *Lane) bool { return l.From == nic })
		unsent, bypassed := out.sum(func(l *Lane) int { return l.Unsent }), out.sum(func(l *Lane) int { return l.Bypassed })
		allowed := j.allowed(out.probes() + unsent + bypassed)
		if unsent > allowed {
			worst := slices.MaxFunc(out, func(a, b *Lane) int { return cmp.Compare(a.Unsent, b.Unsent) })
			faults = append(faults, Fault{nic, fmt.Sprintf("%d probes never left %s (%s); run weft-agent doctor", unsent, nic, worst.Cause)})
		}
		if bypassed > allowed {
			faults = append(faults, Fault{nic, fmt.Sprintf("%d probes from %s arrived without crossing a router; run weft-agent doctor", bypassed, nic)})
		}
	}
	return faults
}

func (j judge) allowed(of int) int { return max(strays, int(j.maxLoss*float64(of))) }

// held tells of the NICs that were kept from sending.
func (j judge) held() (reasons []string) {
	for _, nic := range j.nics {
		out := j.lanes.where(func(l *Lane) bool { return l.From == nic })
		if held := out.sum(func(l *Lane) int { return l.Held }); held > j.allowed(out.probes()+held) {
			reasons = append(reasons, fmt.Sprintf("%d probes were held up in %s; from this host, pause frames from the network and a NIC that hangs look the same, so see its switch port's PFC counters", held, nic))
		}
	}
	return reasons
}

// blocked returns the obstacles that the probes bear out.
func (j judge) blocked(obstacles []Fault) []Fault {
	return slices.DeleteFunc(slices.Clone(obstacles), func(o Fault) bool {
		own := j.lanes.where(func(l *Lane) bool { return l.From == o.NIC || l.To == o.NIC })
		return !slices.ContainsFunc(sides(j.nics, own), func(s side) bool { return s.lost() > strays && s.lost() == s.probes() })
	})
}

func (j judge) loss() Verdict {
	all := sides(j.nics, j.lanes)
	slices.SortStableFunc(all, func(a, b side) int { return cmp.Compare(b.loss(), a.loss()) })
	lossy := slices.DeleteFunc(slices.Clone(all), func(s side) bool { return !s.over(j.maxLoss) })
	if len(lossy) == 0 {
		return j.quiet(all)
	}
	worst := lossy[0]
	if j.spread(all, worst) {
		return j.network(fmt.Sprintf("%s of all probes were lost, and no NIC stands out", Percent(j.lanes.loss())))
	}

	// One bad NIC costs each of the others a part of its lanes, so lesser losses need no
	// explanation of their own.
	var even, open []side
	for _, s := range lossy {
		evenness, sure := s.evenness(), s.surelyOver(j.maxLoss)
		switch {
		case sure && evenness > proof:
			even = append(even, s)
		case s.loss() >= worst.loss()/2 && (!sure || evenness > -proof):
			open = append(open, s)
		}
	}
	switch {
	case len(j.nics) == 2 && len(even)+len(open) > 0:
		return j.undecided(worst.account()+"; with two NICs, a fault of either looks the same, and so does one on every path between them", open...)
	case len(even) > 0:
		v := j.blame(even)
		if v.Kind == NIC {
			// A second NIC may be as bad.
			v.Suspects = j.undecided("", slices.DeleteFunc(open, func(s side) bool { return !s.avoiding(v.NICs...).over(j.maxLoss) })...).Suspects
		}
		return v
	case len(open) > 0:
		return j.undecided(open[0].account()+", which is too few to tell where; try a longer --duration or more --lanes-per-pair", open...)
	}
	return j.network(worst.account() + ", so it depends on the path")
}

// quiet judges a host none of whose NICs has lost too much.
func (j judge) quiet(all []side) Verdict {
	unheard := slices.DeleteFunc(all, func(s side) bool { return s.probes() >= max(minProbes, s.voided()/maxVoided) })
	slices.SortStableFunc(unheard, func(a, b side) int { return cmp.Compare(b.voided(), a.voided()) })
	switch {
	case len(unheard) > 0 && unheard[0].voided() > 0:
		s := unheard[0]
		return j.undecided(fmt.Sprintf("only %d of %d probes %s could be judged, since this host may have dropped the rest itself; try a lower --rate, and run weft-agent doctor",
			s.probes(), s.probes()+s.voided(), s), unheard...)
	case len(unheard) > 0:
		return j.undecided(fmt.Sprintf("only %s %s could be judged; try a longer --duration or a higher --rate, and run weft-agent doctor",
			names.Count(unheard[0].probes(), "probe", "probes"), unheard[0]), unheard...)
	case j.lanes.over(j.maxLoss):
		return j.undecided(fmt.Sprintf("%d probes were lost here and there, which is too few to tell where; try a longer --duration", j.lanes.lost()), side{bundle: j.lanes})
	}
	return Verdict{Kind: Healthy, Reasons: []string{fmt.Sprintf("%d of %d probes were lost, on %d lanes", j.lanes.lost(), j.lanes.probes(), len(j.lanes))}}
}

// spread reports whether much of the loss remains without the worst NIC, and without the
// next too if a pair is left: the two ports of one card can fail together.
func (j judge) spread(worstFirst []side, worst side) bool {
	var without []string
	for _, s := range worstFirst {
		if len(without) < min(2, len(j.nics)-2) && !slices.Contains(without, s.nic) {
			without = append(without, s.nic)
		}
	}
	rest := j.lanes.avoiding(without...)
	return len(without) > 0 && rest.surelyOver(j.maxLoss) && rest.surelyOver(worst.loss()/3)
}

// blame convicts the NICs whose lanes all lose, if the lanes between the others do not.
func (j judge) blame(even []side) Verdict {
	var nics []string
	for _, s := range even {
		nics = append(nics, s.nic)
	}
	rest := j.lanes.avoiding(nics...)
	if len(rest) == 0 {
		return j.network(fmt.Sprintf("%s of all probes were lost, and every pair of NICs has a part in it", Percent(j.lanes.loss())))
	}
	v := Verdict{Kind: NIC}
	for _, s := range even {
		if rest.surelyUnder(s.loss() / 2) {
			v.NICs, v.Reasons = append(v.NICs, s.nic), append(v.Reasons, s.account()+", whatever the source port")
		}
	}
	if len(v.NICs) == 0 {
		return j.undecided(even[0].account()+", and it is not clear that other NICs do better; try a longer --duration", side{bundle: rest})
	}
	slices.SortFunc(v.NICs, names.Compare)
	v.NICs = slices.Compact(v.NICs)
	v.Reasons = append(v.Reasons, "from this host, a NIC, its cable and its leaf look the same; if other hosts blame the same rail, it is the leaf")
	return v
}

// network names the worst 5-tuples.
func (j judge) network(reason string) Verdict {
	const named = 5
	v := Verdict{Kind: Network, Reasons: []string{reason}}
	if j.lanes.lost() == j.lanes.probes() {
		v.Reasons = append(v.Reasons, "nothing arrived at all, as would also happen if this host's firewall dropped the probes")
		return v
	}
	lossy := j.lanes.where(func(l *Lane) bool { return l.Lost > 0 })
	slices.SortStableFunc(lossy, func(a, b *Lane) int { return cmp.Compare(b.Lost, a.Lost) })
	for _, l := range lossy[:min(named, len(lossy))] {
		tuple := fmt.Sprintf("UDP %s to %s", l.Src, l.Dst)
		if l.RoCE {
			tuple = fmt.Sprintf("RoCE %s to %s, lane %d", l.Src.Addr(), l.Dst.Addr(), l.Src.Port()-l.Dst.Port())
		}
		v.Reasons = append(v.Reasons, fmt.Sprintf("%s to %s lost %d of %d on %s", l.From, l.To, l.Lost, l.probes(), tuple))
	}
	return v
}

func (j judge) undecided(reason string, suspects ...side) Verdict {
	v := Verdict{Kind: Unknown, Reasons: []string{reason}}
	suspect := map[*Lane]bool{}
	for _, s := range suspects {
		for _, l := range s.bundle {
			suspect[l] = true
		}
	}
	for i, l := range j.lanes {
		if suspect[l] {
			v.Suspects = append(v.Suspects, i)
		}
	}
	return v
}

// Settle probes all the lanes, and then the suspects, until none is left or the
// rounds are spent. A round shares the whole rate among its lanes, and adds to the survey.
func Settle(s *Survey, maxLoss float64, round func(lanes []int) error) (Verdict, error) {
	v := Verdict{Suspects: make([]int, len(s.Lanes))}
	for i := range v.Suspects {
		v.Suspects[i] = i
	}
	for range MaxRounds {
		if err := round(v.Suspects); err != nil {
			return Verdict{}, err
		}
		if v = Judge(*s, maxLoss); len(v.Suspects) == 0 {
			break
		}
	}
	return v, nil
}
