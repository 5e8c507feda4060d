package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func (a asker) incident(ctx context.Context) (*weftv1.Incident, error) {
	id, err := strconv.ParseUint(a.args[0], 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%q is not an incident's id, which is a number; see weft incidents --all", a.args[0])
	}
	return a.api.Incident(ctx, id)
}

func incidentsCommand() *cobra.Command {
	request, single := &weftv1.ListIncidentsRequest{}, false
	c := &cobra.Command{Use: "incidents [ID]", Short: "Show the open incidents, or one in full", Args: cobra.MaximumNArgs(1)}
	c.Flags().BoolVar(&request.IncludeClosed, "all", false, "list closed incidents too")
	return showing(c, func(ctx context.Context, a asker) (*weftv1.ListIncidentsResponse, error) {
		if single = len(a.args) > 0; !single {
			incidents, err := a.api.Incidents(ctx, request)
			return &weftv1.ListIncidentsResponse{Incidents: incidents}, err
		}
		incident, err := a.incident(ctx)
		return &weftv1.ListIncidentsResponse{Incidents: []*weftv1.Incident{incident}}, err
	}, func(p *page, answer *weftv1.ListIncidentsResponse) {
		if single {
			p.incident(answer.GetIncidents()[0])
		} else {
			p.incidents(answer.GetIncidents(), request.GetIncludeClosed())
		}
	})
}

func explainCommand() *cobra.Command {
	c := &cobra.Command{Use: "explain ID", Short: "Show what hosts, copies and counters each said about an incident", Args: cobra.ExactArgs(1)}
	return showing(c, func(ctx context.Context, a asker) (*weftv1.GetIncidentResponse, error) {
		incident, err := a.incident(ctx)
		return &weftv1.GetIncidentResponse{Incident: incident}, err
	}, func(p *page, answer *weftv1.GetIncidentResponse) { p.incident(answer.GetIncident()) })
}

func percent(share float64) string { return models.Share(share).String() }

func (p *page) incidents(incidents []*weftv1.Incident, includesClosed bool) {
	switch {
	case len(incidents) > 0:
	case includesClosed:
		p.line("No incidents.")
		return
	default:
		p.line("No open incidents.")
		return
	}
	rows := [][]string{{"ID", "KIND", "PLACE", "LOSS", "OPENED", "ACTION"}}
	for _, i := range incidents {
		action := i.GetAction()
		if i.GetClosed() != nil {
			action = "closed: " + action
		}
		rows = append(rows, []string{number(i.GetId()), i.GetKind(), i.GetPlace(), percent(i.GetLoss()), date(i.GetOpened()), action})
	}
	p.table(rows)
}

func (p *page) incident(i *weftv1.Incident) {
	var rows [][]string
	// add leaves out what is empty, and labels only the first of several lines.
	add := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				rows, label = append(rows, []string{label, line}), " "
			}
		}
	}
	add("Incident", number(i.GetId())+", "+i.GetKind())
	add("Place", i.GetPlace())
	var flows, history []string
	for _, flow := range i.GetFlows() {
		flows = append(flows, fmt.Sprintf("UDP %s -> %s", flow.GetSource(), flow.GetDestination()))
	}
	add("Flows", flows...)
	if i.GetBegan() != nil {
		add("Began", date(i.GetBegan()))
	}
	add("Opened", date(i.GetOpened()))
	if i.GetClosed() != nil {
		add("Closed", date(i.GetClosed()))
	}
	add("Loss", lossOf(i))
	add("Confidence", confidenceOf(i))
	add("Hosts", i.GetTestimony().GetHosts())
	add("Copies", i.GetTestimony().GetCopies())
	add("Counters", i.GetTestimony().GetCounters())
	add("Action", i.GetAction())
	add("Next step", i.GetNextStep())
	for _, entry := range i.GetHistory() {
		history = append(history, clock(entry.GetTime())+"  "+entry.GetText())
	}
	add("History", history...)
	p.table(rows)
}

func lossOf(i *weftv1.Incident) string {
	if i.GetProbed() == 0 {
		return percent(i.GetLoss())
	}
	unit := "probes"
	if len(i.GetFlows()) > 0 {
		unit = "lanes"
	} else if i.GetEvidence().GetSent() == 0 {
		unit = "packets"
	}
	return fmt.Sprintf("%s of %d %s; 95%% interval %s to %s", percent(i.GetLoss()), i.GetProbed(), unit, percent(i.GetLossLow()), percent(i.GetLossHigh()))
}

func confidenceOf(i *weftv1.Incident) string {
	rival := i.GetTestimony().GetRival()
	if rival == "" && i.GetEvidence().GetSent() == 0 {
		return "as the switches report it"
	}
	// Rounded down: no amount of evidence makes it 100%.
	text := fmt.Sprintf("%.2f%%", min(math.Floor(i.GetConfidence()*1e4)/100, 99.99))
	if len(i.GetCandidates()) > 0 {
		return text + " for the first of these"
	} else if rival != "" {
		return text + "; the next best explanation is " + rival
	}
	return text
}
