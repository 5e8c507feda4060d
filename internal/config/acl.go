package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const (
	// jumboBytes is the Ethernet frame of a 9,216-byte packet. No frame larger than a policer's burst ever passes it.
	jumboBytes = 9216 + 14
	// maxPatterns bounds the work of matching, which is that of all switches for each.
	maxPatterns = 1024
)

var (
	// numberRange finds what is meant as in a list of hosts, and in a pattern is a set of single characters.
	numberRange = regexp.MustCompile(`\[[^\]]*(\d\d-|-\d\d|\d,\d)`)
)

// An aclReader deals the rules out to the switches. Both go by their places in the config.
type aclReader struct {
	*reader
	rules []models.ACLRule
	lines map[string]int
	// matches has the switches of each name, and of each pattern so far.
	matches  map[string][]int
	patterns int
	all      []int
	// dealt has each switch's rules, and policers the number of them that police.
	dealt    [][]int
	policers []int
}

// acl is read after the switches.
func (r *reader) acl(entries []value) {
	switches := r.config.Switches
	a := &aclReader{reader: r, lines: map[string]int{}, matches: map[string][]int{}, dealt: make([][]int, len(switches)), policers: make([]int, len(switches))}
	for i, sw := range switches {
		a.all, a.matches[sw.Name] = append(a.all, i), []int{i}
	}
	for _, entry := range entries {
		if rule, at := a.rule(entry); !a.deal(entry, rule, at) {
			return
		}
	}
	// Switches with the same rules share them, or a large fabric's would take a gigabyte.
	shared := map[string][]models.ACLRule{}
	for i, places := range a.dealt {
		key := fmt.Sprint(places)
		if shared[key] == nil {
			for _, place := range places {
				shared[key] = append(shared[key], a.rules[place])
			}
		}
		switches[i].ACL = slices.Clip(shared[key])
	}
}

func (a *aclReader) rule(v value) (rule models.ACLRule, at []int) {
	at, before := a.all, len(a.problems)
	known := filterKeys(&rule.Filter)
	maps.Copy(known, keys{
		"name": func(v value) {
			if rule.Name = parsed(v, func(name string) (string, error) { return name, names.CheckPort(name) }); rule.Name != "" {
				claim(v, a.lines, rule.Name, "the rule "+rule.Name)
			}
		},
		"switches": func(v value) { at = a.selection(v) },
		"action":   func(v value) { rule.Action = parsed(v, parseAction) },
		"rate":     func(v value) { rule.BytesPerSecond = parsed(v, parseByteRate) },
		"burst":    func(v value) { rule.Burst = v.integer(jumboBytes, math.MaxInt32) },
	})
	v.mapping(known, "name", "action")
	switch err := rule.Filter.Check(); {
	case len(a.problems) > before:
	case err != nil:
		v.fail("%v", err)
	case rule.Action != models.ACLPolice && rule.BytesPerSecond+rule.Burst > 0:
		v.fail("rate and burst have no use with action: %s; remove them, or write police", rule.Action)
	case rule.Action == models.ACLPolice && rule.BytesPerSecond == 0:
		v.fail("a policer needs a rate, such as 10Mbit/s")
	case rule.Action == models.ACLPolice:
		rule.Burst = cmp.Or(rule.Burst, min(max(rule.BytesPerSecond/10, jumboBytes), math.MaxInt32))
	}
	return rule, at
}

// deal reports whether all the switches had room for the rule.
func (a *aclReader) deal(v value, rule models.ACLRule, at []int) bool {
	for _, i := range at {
		if rule.Action == models.ACLPolice {
			a.policers[i]++
		}
		switch a.dealt[i] = append(a.dealt[i], len(a.rules)); {
		case len(a.dealt[i]) > models.MaxACLRules:
			v.fail("%s would have more than %d rules; join some, or narrow their switches", a.config.Switches[i].Name, models.MaxACLRules)
			return false
		case a.policers[i] > models.MaxPolicers:
			v.fail("%s would have more than %d policers; join some, or narrow their switches", a.config.Switches[i].Name, models.MaxPolicers)
			return false
		}
	}
	a.rules = append(a.rules, rule)
	return true
}

func (a *aclReader) selection(v value) (at []int) {
	before, entries := len(a.problems), v.list()
	if len(entries) == 0 && len(a.problems) == before {
		v.fail("the list is empty, which selects nothing; leave the key out for all switches")
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		if text := entry.text(); text != "" && !seen[text] {
			seen[text], at = true, append(at, a.matching(entry, text)...)
		}
	}
	slices.Sort(at)
	return slices.Compact(at)
}

func (a *aclReader) matching(v value, pattern string) (at []int) {
	if known := a.matches[pattern]; known != nil {
		return known
	}
	// A slash is no separator in a switch's name.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", ":") }
	a.patterns++
	switch _, err := path.Match(flat(pattern), ""); {
	case err != nil:
		v.fail("%q is neither a switch nor a pattern such as leaf*", pattern)
		return nil
	case numberRange.MatchString(pattern):
		v.fail("%q: brackets stand for one character, as in leaf1[0-2], and not for a list of numbers", pattern)
		return nil
	case a.patterns > maxPatterns:
		v.fail("the rules may have at most %d different patterns", maxPatterns)
		return nil
	}
	for i, sw := range a.config.Switches {
		if matched, _ := path.Match(flat(pattern), flat(sw.Name)); matched {
			at = append(at, i)
		}
	}
	if a.matches[pattern] = at; at == nil {
		v.fail("%q matches none of the switches", pattern)
	}
	return at
}

func parseAction(text string) (models.ACLAction, error) {
	switch action := models.ACLAction(text); action {
	case models.ACLPermit, models.ACLDeny, models.ACLPolice:
		return action, nil
	default:
		return "", fmt.Errorf("%q is not an action; choose permit, deny or police", text)
	}
}

func parseByteRate(text string) (uint64, error) {
	rate, err := models.ParseBitRate(text)
	return uint64(math.Round(float64(rate) / 8)), err
}
