package survey

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
)

const (
	// maxJoint bounds the findings that are replaced at once, and so the work.
	maxJoint = 64

	// maxLead keeps odds finite where a rival account is the better one.
	maxLead = 100
)

// A member is a link's part in an explanation.
type member struct {
	link int
	fit  estimate.Fit
}

// An account is one way to explain the losses that fall to a finding.
type account struct {
	members []member
	// odds are relative to the finding's own account.
	odds float64
}

// accounts returns a finding's own account and then its rivals'.
func (t *table) accounts(q question, findings []estimate.Finding, f estimate.Finding, hidden []bool) []account {
	accounts := []account{{members: []member{{f.Cause, f.Fit}}, odds: 1}}
	rivals := f.Rivals
	if joint, found := t.jointAccount(q, findings, f, hidden); found && len(joint.members) > 1 {
		accounts = append(accounts, joint)
		// The estimator's best rival may be this same account, under one member's name.
		rivals = slices.DeleteFunc(slices.Clone(rivals), func(r estimate.Rival) bool {
			return slices.ContainsFunc(joint.members, func(m member) bool { return m.link == r.Cause })
		})
	}
	for _, r := range rivals {
		if r.Gain > 0 {
			accounts = append(accounts, account{members: []member{{r.Cause, r.Fit}}, odds: math.Exp(min(-r.Behind, maxLead))})
		}
	}
	return accounts
}

// hidden says of each link whether it is no finding, yet all its paths cross one.
func (t *table) hidden(findings []estimate.Finding) []bool {
	crossed, hidden := t.crossed(linksOf(findings)), make([]bool, len(t.links))
	for l, link := range t.links {
		hidden[l] = !slices.ContainsFunc(link.paths, func(p int) bool { return !crossed[p] })
	}
	for _, f := range findings {
		hidden[f.Cause] = false
	}
	return hidden
}

// jointAccount looks for several links that replace several findings at once, as the
// links out of a dead switch replace those into it. The estimator swaps only one.
func (t *table) jointAccount(q question, findings []estimate.Finding, f estimate.Finding, hidden []bool) (_ account, found bool) {
	for _, p := range t.links[f.Cause].paths {
		if !slices.ContainsFunc(t.paths[p].links, func(l int) bool { return hidden[l] }) {
			return account{}, false
		}
	}
	// Only the links that reach it through shared paths can change places.
	near, queue := map[int]bool{f.Cause: true}, []int{f.Cause}
	chosen := linksOf(findings)
	for ; len(queue) > 0; queue = queue[1:] {
		for _, p := range t.links[queue[0]].paths {
			for _, l := range t.paths[p].links {
				if !near[l] && (hidden[l] || slices.Contains(chosen, l)) {
					near[l], queue = true, append(queue, l)
				}
			}
		}
	}
	own := slices.DeleteFunc(slices.Clone(findings), func(other estimate.Finding) bool { return !near[other.Cause] })
	if len(own) > maxJoint {
		return account{}, false
	}
	without := question{rows: q.rows, causes: make([]estimate.Cause, len(q.causes))}
	for l := range near {
		if l != f.Cause {
			without.causes[l] = q.causes[l]
		}
	}
	others := without.explain(maxFindings)
	joint := account{odds: math.Exp(min(without.worth(others)-q.worth(own), maxLead))}
	for _, other := range others {
		if hidden[other.Cause] {
			joint.members = append(joint.members, member{other.Cause, other.Fit})
		}
	}
	return joint, true
}
