package mesh

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Result is a survey as people read it.
type Result struct {
	Verdict
	// Notes are worth knowing, and change no verdict.
	Notes []string `json:"notes"`
	// Fallback says why NICs probed with UDP, on a host that has RDMA NICs.
	Fallback string   `json:"fallback"`
	Probed   []string `json:"nics"`
	Pairs    []Pair   `json:"pairs"`
	// Stamped says that the NICs told when probes left. Otherwise time on the wire starts
	// when the sender hands a probe over.
	Stamped bool `json:"departures_stamped"`
}

// A Pair sums up the lanes from one NIC to another.
type Pair struct {
	From string `json:"from"`
	To   string `json:"to"`
	RoCE bool   `json:"roce"`

	Lanes      int `json:"lanes"`
	LossyLanes int `json:"lossy_lanes"`
	// Probes are those that arrived or were lost, and not the unsent or the bypassed.
	Probes   int `json:"probes"`
	Lost     int `json:"lost"`
	Unsent   int `json:"unsent"`
	Bypassed int `json:"bypassed"`

	// These are medians, and zero if unknown. Whole runs from program to program. Wire and
	// Host part it where there are timestamps.
	Whole time.Duration `json:"whole_ns"`
	Wire  time.Duration `json:"wire_ns"`
	Host  time.Duration `json:"host_ns"`
}

// Summarise adds the matrix and the notes to a verdict. No list in it is nil.
func Summarise(s Survey, v Verdict, o Options) Result {
	v.NICs = append([]string{}, v.NICs...)
	r := Result{Verdict: v, Probed: append([]string{}, s.NICs...), Pairs: []Pair{}, Notes: []string{}}
	lanes := s.bundle()
	for i, from := range s.NICs {
		out := lanes.where(func(l *Lane) bool { return l.From == from })
		for k, to := range s.NICs {
			if b := out.where(func(l *Lane) bool { return l.To == to }); len(b) > 0 {
				r.Pairs = append(r.Pairs, b.pair())
			} else if i < k {
				r.Notes = append(r.Notes, fmt.Sprintf("%s and %s share no address family, so nothing was sent between them", from, to))
			}
		}
	}
	if s.Remarked > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d probes left with DSCP %d and arrived with another, such as %d; check the switches' trust and rewrite rules", s.Remarked, o.DSCP, s.Class))
	}
	if voided := lanes.voided(); voided > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d probes were not counted, since they were due while this host may have dropped some itself", voided))
	}
	if late := lanes.sum(func(l *Lane) int { return l.Late }); late > strays {
		r.Notes = append(r.Notes, fmt.Sprintf("%d probes took longer than %v, and count as arrived", late, o.Timeout))
	}
	r.Notes = append(append(r.Notes, lanes.largeOnly()...), slow(s.NICs, r.Pairs)...)
	return r
}

func (b bundle) pair() Pair {
	var whole, wire, host []time.Duration
	for _, l := range b {
		whole = append(whole, l.whole...)
		for i, onWire := range l.wire {
			if onWire > 0 {
				wire, host = append(wire, onWire), append(host, max(0, l.whole[i]-onWire))
			}
		}
	}
	return Pair{
		From: b[0].From, To: b[0].To, RoCE: b[0].RoCE, Lanes: len(b), LossyLanes: b.lossy(), Probes: b.probes(), Lost: b.lost(),
		Unsent: b.sum(func(l *Lane) int { return l.Unsent + l.Held }), Bypassed: b.sum(func(l *Lane) int { return l.Bypassed }),
		Whole: median(whole), Wire: median(wire), Host: median(host),
	}
}

func median(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// largeOnly needs enough losses to rule out chance, since one probe in four is large.
func (b bundle) largeOnly() []string {
	const enough = 8
	large := b.sum(func(l *Lane) int { return l.LostLarge })
	if large < enough || large < b.lost()*9/10 {
		return nil
	}
	return []string{fmt.Sprintf("%d of the %d lost probes were large ones; look for a switch port whose MTU is below the NICs'", large, b.lost())}
}

// slow names the NICs whose probes, out or in, all take far longer than those between
// the others. Times on the wire and whole times are not compared with each other.
func slow(nics []string, pairs []Pair) (notes []string) {
	const factor, margin = 3, 50 * time.Microsecond
	stamped := !slices.ContainsFunc(pairs, func(p Pair) bool { return p.Whole > 0 && p.Wire == 0 })
	for _, nic := range nics {
		delays := map[string][]time.Duration{}
		for _, p := range pairs {
			delay, way := p.Whole, ""
			if stamped {
				delay = p.Wire
			}
			switch nic {
			case p.From:
				way = "from"
			case p.To:
				way = "to"
			}
			if delay > 0 {
				delays[way] = append(delays[way], delay)
			}
		}
		usual := median(delays[""])
		for _, way := range []string{"from", "to"} {
			if own := delays[way]; usual > 0 && len(own) > 0 && slices.Min(own) > factor*usual+margin {
				notes = append(notes, fmt.Sprintf("probes %s %s take %v, and those between the other NICs %v; look for congestion or pause frames on its link",
					way, nic, median(own).Round(time.Microsecond), cmp.Or(usual.Round(time.Microsecond), usual)))
			}
		}
	}
	return notes
}
