package check

import (
	"maps"
	"slices"
)

// A step is a world before a write and after it.
type step struct{ before, after world }

// An act is one write to a switch, in each world in which it is judged.
type act struct {
	name                             string
	real, unedited, hopeful, fearful step
}

func (a act) judgePointers(v *Verdict) {
	unedited := a.unedited.newlyDangling(a.name)
	for _, e := range a.real.newlyDangling(a.name) {
		v.charge(!slices.Contains(unedited, e), "points at nothing: %s", e)
	}
}

func (s step) newlyDangling(name string) []string {
	found := s.after.switches[name].dangling(s.after.ports[name])
	if len(found) > 0 {
		for e := range s.before.switches[name].dangling(s.before.ports[name]) {
			delete(found, e)
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (a act) judgeLoops(v *Verdict) {
	flows := slices.Clone(a.real.before.switches[a.name].pins)
	for _, sw := range a.real.after.switches {
		flows = append(flows, sw.pins...)
	}
	for _, to := range a.real.after.targets {
		flows = append(flows, flow{to: to.address})
	}
	seen := map[flow]bool{}
	for _, fl := range flows {
		if !seen[fl] && a.real.closesLoop(a.name, fl) {
			v.charge(!a.unedited.closesLoop(a.name, fl), "loop: traffic to %s comes back to %s %s", fl.to, a.name, fl.pin)
		}
		seen[fl] = true
	}
}

func (s step) closesLoop(name string, fl flow) bool {
	old := s.before.switches[name].ports(fl)
	if slices.Equal(old, s.after.switches[name].ports(fl)) {
		return false
	}
	return slices.ContainsFunc(s.after.loops(name, fl), func(port uint64) bool { return !slices.Contains(old, port) })
}

func (a act) judgeFloor(v *Verdict, floor float64) {
	for _, to := range a.real.after.targets {
		fl := flow{to: to.address}
		if slices.Equal(a.real.before.switches[a.name].ports(fl), a.real.after.switches[a.name].ports(fl)) {
			continue
		}
		for _, from := range a.real.after.leaves {
			if from == to.node || !a.real.breaches(from, to, floor) {
				continue
			}
			v.charge(!a.hopeful.breaches(from, to, floor) || !a.fearful.breaches(from, to, floor),
				"floor: %s goes from %.0f%% to %.0f%% of its capacity towards %s on %s",
				from, 100*a.real.before.capacity(from, to), 100*a.real.after.capacity(from, to), to.address, to.node)
		}
	}
}

func (s step) breaches(from string, to target, floor float64) bool {
	left := s.after.capacity(from, to)
	return left < floor-rounding && left < s.before.capacity(from, to)-rounding
}
