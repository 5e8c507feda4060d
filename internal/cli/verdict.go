package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// What a page shows of a trace. JSON has all.
const (
	shownPaths    = 4
	shownLinks    = 40
	shownFindings = 12
)

func packets[N uint32 | uint64](n N) string { return names.Count(n, "packet", "packets") }

func (p *page) traceTitle(t *weftv1.Trace) {
	task := t.GetTask()
	filter, span := filterInWords(task.GetFilter()), task.GetDuration().AsDuration()
	switch models.TraceMode(task.GetMode()) {
	case models.TraceCount:
		p.line("Trace %d counts %s, for %s.", t.GetId(), filter, span)
	case models.TraceInject:
		p.line("Trace %d injects %s of %d bytes with TTL %d: %s.", t.GetId(), packets(task.GetPackets()), task.GetSize(), task.GetTtl(), filter)
	default:
		p.line("Trace %d samples %s, for %s or %s.", t.GetId(), filter, packets(task.GetPackets()), span)
	}
}

func (p *page) period(period *weftv1.TracePeriod) {
	var losses []string
	for _, f := range period.GetFindings() {
		loss := fmt.Sprintf("%d %s", f.GetPackets(), noted(f.GetCause(), f.GetRule()))
		if link := f.GetLink(); link != nil {
			loss += " at " + port(link.GetFrom()) + " -> " + port(link.GetTo())
		} else if f.GetSwitch() != "" {
			loss += " at " + f.GetSwitch()
		}
		losses = append(losses, loss)
	}
	p.line("%s  period %d: %d entered, %d delivered; %s",
		clock(period.GetTo()), period.GetNumber(), period.GetEntered(), period.GetDelivered(), cmp.Or(some(losses, 0), "no loss found"))
}

func (p *page) trace(t *weftv1.Trace) {
	p.paths(t.GetPaths())
	totals := fmt.Sprintf("Packets: %d entered, %d delivered.", t.GetEntered(), t.GetDelivered())
	if t.GetTask().GetMode() == string(models.TraceCount) {
		p.linkCounts(t.GetLinks())
	} else if t.GetLostCopies() > 0 {
		totals += fmt.Sprintf(" Copies: %d came, %d lost.", t.GetCopies(), t.GetLostCopies())
	}
	// A lone finding is the verdict.
	if findings := t.GetFindings(); len(findings) > 1 {
		var lines []string
		for _, f := range findings[:min(len(findings), shownFindings)] {
			lines = append(lines, f.GetText())
		}
		if len(findings) > shownFindings {
			lines = append(lines, fmt.Sprintf("And %d more, which --json lists.", len(findings)-shownFindings))
		}
		p.section("Findings:", lines)
	}
	p.section("Notes:", t.GetNotes())
	p.gap()
	p.line("%s", totals)
	p.line("Verdict (%s): %s", t.GetVerdict().GetCause(), t.GetVerdict().GetText())
}

// worstFirst returns up to most of the items, those that fail before the rest, and how many are left out of each kind.
func worstFirst[T any](all []T, most int, fails func(T) bool) (shown []T, failing, sound int) {
	good := slices.DeleteFunc(slices.Clone(all), fails)
	bad := slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !fails(item) })
	shown, failing = slices.Concat(bad, good)[:min(len(all), most)], max(0, len(bad)-most)
	return shown, failing, len(all) - len(shown) - failing
}

func (p *page) leftOut(one, many string, failing, sound int) {
	if failing+sound > 0 {
		p.gap()
		p.line("And %s, %d with losses; --json lists all.", names.Count(failing+sound, "more "+one, "more "+many), failing)
	}
}

func failures(hop *weftv1.TraceHop) []string {
	return slices.DeleteFunc(slices.Clone(hop.GetCauses()), func(cause string) bool { return cause == string(models.CauseDelivered) })
}

func (p *page) paths(all []*weftv1.TracePath) {
	shown, failing, sound := worstFirst(all, shownPaths, func(path *weftv1.TracePath) bool {
		return slices.ContainsFunc(path.GetHops(), func(hop *weftv1.TraceHop) bool { return len(failures(hop)) > 0 })
	})
	for _, path := range shown {
		p.gap()
		p.path(path)
	}
	p.leftOut("path", "paths", failing, sound)
}

func (p *page) path(path *weftv1.TracePath) {
	title := packets(path.GetPackets())
	if from := path.GetFrom(); from != nil {
		title += " from " + port(from)
	}
	if to := path.GetTo(); to != nil {
		title += " for " + port(to)
	}
	if flow := path.GetFlow(); flow != nil {
		if path.GetFlows() > 1 {
			title += fmt.Sprintf(", in %d flows such as ", path.GetFlows())
		} else {
			title += ", in the flow "
		}
		title += fiveTuple(flow)
	}
	p.line("%s:", title)
	rows := [][]string{{"HOP", "SWITCH", "IN", "OUT", "CHOSEN BY", "COPIES", "QUEUE", " "}}
	for i, hop := range path.GetHops() {
		chosenBy, queue, mark := "", "", " "
		if hop.GetOutPort() != "" {
			chosenBy = hop.GetChosenBy()
		}
		if hop.GetCopies() > 0 {
			queue = number(hop.GetQueueDepth())
		}
		if causes := failures(hop); len(causes) > 0 {
			mark = "<-- " + strings.Join(causes, ", ")
		}
		rows = append(rows, []string{
			strconv.Itoa(i + 1), cmp.Or(hop.GetSwitch(), "(not seen)"), hop.GetInPort(), hop.GetOutPort(), chosenBy, number(hop.GetCopies()), queue, mark,
		})
	}
	p.indent = "  "
	p.table(rows)
	p.indent = ""
}

func (p *page) linkCounts(all []*weftv1.LinkCount) {
	if len(all) == 0 {
		return
	}
	shown, failing, sound := worstFirst(all, shownLinks, func(l *weftv1.LinkCount) bool { return l.GetReceived() < max(l.GetQueued(), l.GetSent()) })
	fewer := func(before, after uint64) string { return number(before - min(before, after)) }
	rows := [][]string{{"FROM", "TO", "QUEUE DROPS", "SENT", "RECEIVED", "LOST"}}
	for _, l := range shown {
		rows = append(rows, []string{
			port(l.GetFrom()), port(l.GetTo()), fewer(l.GetQueued(), l.GetSent()), number(l.GetSent()), number(l.GetReceived()), fewer(l.GetSent(), l.GetReceived()),
		})
	}
	p.gap()
	p.table(rows)
	p.leftOut("link", "links", failing, sound)
}
