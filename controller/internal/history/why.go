package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const (
	// enough is the share of each host's time, and of their paths, that must have
	// been watched for silence to mean that all was well.
	enough = 0.95

	// moment is the least that anything is taken to last.
	moment = 10 * time.Millisecond

	// maxHappenings bounds an answer.
	maxHappenings = 100
)

// A Question asks what happened to some hosts' traffic.
type Question struct {
	Hosts  []string
	Window models.Span

	Graph     *fabric.Graph
	Routes    *steer.Routes
	Incidents []models.Incident
	// Watched reports whether lanes cross a link now.
	Watched func(fabric.LinkID) bool
}

// Why answers a question.
func (l *Log) Why(q Question) models.Answer {
	var hosts []fabric.NodeID
	for _, name := range q.Hosts {
		if node, ok := q.Graph.Node(name); ok && q.Graph.Nodes[node].IsHost {
			hosts = append(hosts, node)
		}
	}
	exposed := expose(q.Graph, q.Routes, hosts)
	answer := models.Answer{Happenings: happenings(slices.Concat(q.Incidents, l.brief), exposed, q.Window)}
	answer.Watched, answer.Gaps = l.gaps(q, exposed)
	for _, h := range answer.Happenings {
		if h.Kind == models.KindStalledAgent && len(answer.Gaps) > 0 {
			answer.Gaps = append(answer.Gaps, fmt.Sprintf("the agent of %s had stalled for %s, which a host that hangs does too", h.Where, span(h.For)))
		}
	}

	switch {
	case len(answer.Happenings) > 0 && answer.Happenings[0].Harm > 0:
		worst := answer.Happenings[0]
		answer.Blame = worst.Blame
		what := fmt.Sprint("incident ", worst.Incident)
		if worst.Incident == 0 {
			what = "no incident"
		}
		answer.Reason = fmt.Sprintf("the worst (%s, %s) was at %s, and met %s of these hosts' traffic for %s", worst.Kind, what, worst.Where, worst.Exposure, span(worst.For))
	case len(answer.Gaps) > 0:
		answer.Blame, answer.Reason = models.BlameNotCovered, "nothing that Weft saw lost these hosts' packets, but it did not see everything"
	default:
		answer.Blame, answer.Reason = models.BlameClean, "these hosts' paths were watched, and nothing on them lost packets"
	}
	return answer
}

func span(d time.Duration) time.Duration {
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(time.Second)
}

func happenings(incidents []models.Incident, exposed *exposure, window models.Span) (all []models.Happening) {
	for _, incident := range incidents {
		share, loss, blame := exposed.of(&incident)
		h := models.Happening{Incident: incident.ID, Kind: incident.Kind, Where: incident.Where(), Blame: blame, Loss: loss, Exposure: models.Share(share)}
		for _, span := range incident.Exposed {
			if met := overlap(span, window); !met.To.Before(met.From) {
				h.From, h.To, h.For = cmp.Or(h.From, met.From), met.To, h.For+max(met.To.Sub(met.From), moment)
			}
		}
		if share == 0 || h.For == 0 {
			continue
		}
		if incident.ID == 0 && incident.Action != "" {
			h.Where += ", which " + incident.Action
		}
		// What loses nothing can still slow a job, but ranks below any loss.
		if incident.Kind != models.KindStalledAgent && incident.Kind != models.KindMiscabled {
			h.Harm = max(1, time.Duration(float64(h.For)*float64(h.Loss)*share))
		}
		all = append(all, h)
	}
	slices.SortStableFunc(all, func(a, b models.Happening) int { return cmp.Or(cmp.Compare(b.Harm, a.Harm), b.From.Compare(a.From)) })
	return all[:min(len(all), maxHappenings)]
}

func (l *Log) gaps(q Question, exposed *exposure) (watched models.Share, gaps []string) {
	var unknown, neglected []string
	for _, host := range q.Hosts {
		share := models.Share(l.watched(host, q.Window)) / models.Share(q.Window.To.Sub(q.Window.From))
		watched += share / models.Share(len(q.Hosts))
		if node, ok := q.Graph.Node(host); !ok || !q.Graph.Nodes[node].IsHost {
			unknown = append(unknown, host)
		} else if share < enough {
			neglected = append(neglected, fmt.Sprintf("%s (%s)", host, share))
		}
	}
	if len(unknown) > 0 {
		gaps = append(gaps, fmt.Sprintf("the fabric has no host called %s; see weft topology", some(unknown)))
	}
	if len(neglected) > 0 {
		gaps = append(gaps, fmt.Sprintf("%s probed for only part of the time: %s", names.Count(len(neglected), "host was", "hosts were"), some(neglected)))
	}
	if forgotten := l.horizon.Forgotten; forgotten.After(q.Window.From) {
		gaps = append(gaps, fmt.Sprintf("some incidents that ended before %s are no longer kept", forgotten.UTC().Format(time.RFC3339)))
	}

	var all, dark float64
	for link, share := range exposed.links {
		if all += share; share > 0 && !q.Watched(fabric.LinkID(link)) {
			dark += share
		}
	}
	if dark > (1-enough)*all {
		gaps = append(gaps, fmt.Sprintf("no lane crosses %s of their paths at present; see weft coverage", models.Share(dark/all)))
	}
	return min(watched, 1), gaps
}

func some(list []string) string {
	const shown = 5
	if len(list) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:shown], ", "), len(list)-shown)
	}
	return strings.Join(list, ", ")
}
