package api

import (
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

var ruleNames = map[models.Rule]string{
	models.RuleHost: "host-route", models.RuleSelector: "selector", models.RuleFlowPin: "flow-pin", models.RuleDivert: "divert", models.RuleProbePin: "probe-pin",
}

func fromTrace(t models.Trace) *weftv1.Trace {
	out := &weftv1.Trace{
		Id: t.ID, Actor: text(t.Request.Actor), Task: fromTask(t.Request), State: string(t.State), Started: fromTime(t.Started), Ended: fromTime(t.Ended),
		Entered: t.Entered, Delivered: t.Delivered, Copies: t.Copies, LostCopies: t.LostCopies,
		Findings: each(t.Findings, fromFinding), Paths: each(t.Paths, fromPath), Packets: each(t.Packets, fromPacket), Links: each(t.Links, fromCount), Notes: each(t.Notes, text),
	}
	if t.State == models.TraceDone {
		out.Verdict = fromFinding(t.Verdict)
	}
	return out
}

func fromFinding(f models.Finding) *weftv1.Finding {
	return &weftv1.Finding{Cause: string(f.Cause), Switch: text(f.Switch), Link: fromLink(f.Link), Rule: text(f.Rule), Packets: f.Packets, Text: text(f.Text)}
}

func fromPath(p models.TracePath) *weftv1.TracePath {
	return &weftv1.TracePath{From: fromPort(p.From), To: fromPort(p.To), Hops: each(p.Hops, fromHop), Packets: uint32(p.Packets), Flow: fromFlow(p.Flow), Flows: uint32(p.Flows)}
}

func fromHop(h models.TraceHop) *weftv1.TraceHop {
	return &weftv1.TraceHop{
		Switch: text(h.Switch), InPort: text(h.In), OutPort: text(h.Out), Copies: uint32(h.Copies), ChosenBy: ruleNames[h.Rule], QueueDepth: h.QueueDepth,
		Causes: each(h.Causes, func(c models.Cause) string { return string(c) }),
	}
}

func fromPacket(p models.TracedPacket) *weftv1.TracedPacket {
	return &weftv1.TracedPacket{Id: p.ID, Flow: fromFlow(p.Flow), Length: p.Length, Path: uint32(p.Path), Reached: uint32(p.Reached), Cause: string(p.Cause)}
}

func fromCount(c models.LinkCount) *weftv1.LinkCount {
	return &weftv1.LinkCount{From: fromPort(c.Link.From), To: fromPort(c.Link.To), Queued: c.Queued, Sent: c.Sent, Received: c.Received}
}

func fromPeriod(p models.TracePeriod) *weftv1.TracePeriod {
	return &weftv1.TracePeriod{
		Number: uint32(p.Number), From: fromTime(p.From), To: fromTime(p.To), Entered: p.Entered, Delivered: p.Delivered,
		Links: each(p.Links, fromCount), Findings: each(p.Findings, fromFinding),
	}
}

func fromFrame(f models.TraceFrame) *weftv1.TraceFrame {
	return &weftv1.TraceFrame{Time: fromTime(f.Time), Port: fromPort(f.Port), Dropped: string(f.Dropped), Packet: f.Packet, Data: f.Data, Length: f.Length}
}
