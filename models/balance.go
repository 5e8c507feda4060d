package models

// Imbalance is the Flow Imbalance Metric of some links: the mean of |load - ideal| / ideal, in
// percent. A link's ideal is its share by capacity. Links with no ideal load are left out.
type Imbalance struct {
	// From and To are the tiers that the links join, and zero for all links between switches.
	From, To int
	Links    int
	// FlowsPerLink says what to expect of ByFlows: chance alone gives about 80 over its root.
	FlowsPerLink float64
	// ByFlows counts the large flows, and ByBytes all that the ports' counters do.
	ByFlows, ByBytes float64
}

// A LinkLoad is what a link between switches carries, and what it would under a perfect spread.
type LinkLoad struct {
	Link Link
	// From and To are the tiers that it joins.
	From, To int
	// Speed is zero if it is unknown.
	Speed, Rate, IdealRate BitRate
	Flows                  int
	IdealFlows             float64
	// Avoided is set if it is down or drained.
	Avoided bool
}

// A Collision is a link between switches whose large flows want more than it has.
type Collision struct {
	Link          Link
	Speed, Demand BitRate
	Flows         []Flow
}

// An Incast is a NIC whose senders could send more than it can receive. No routing helps that.
type Incast struct {
	NIC            Port
	Senders, Flows int
	Speed, Offered BitRate
}

// Balance says how evenly the fabric is loaded.
type Balance struct {
	Overall Imbalance
	Tiers   []Imbalance
	// Flows have been located, and Unlocated have not.
	Flows, Unlocated int
	Links            []LinkLoad
	// Collisions and Incasts come with the worst first.
	Collisions []Collision
	Incasts    []Incast

	// Pinned flows and Weighted switches are the cure in force. WeightError is the most by
	// which fitting weights into a switch has raised a next hop's share.
	Pinned, Weighted int
	WeightError      Share
	// Doing says in a sentence what Weft is doing about it, or why nothing.
	Doing string
	Notes []string
}

// A Scenario is a change to be foreseen.
type Scenario struct {
	// These are ports, which stand for their cables, and nodes, which have no Name.
	Drain, Fail []Port
	// Rebalance has Weft place flows and set weights afterwards, whatever the settings.
	Rebalance bool
}

// A LinkForecast is the load that is offered to a link between switches, now and in a Scenario.
// It can be more than the link's speed.
type LinkForecast struct {
	Link                 Link
	Speed, Before, After BitRate
}

// A Forecast is what a Scenario would do to the traffic of the moment.
type Forecast struct {
	// Links come by falling share of their speed afterwards, and the Peaks are the highest shares.
	Links                 []LinkForecast
	PeakBefore, PeakAfter Share
	// Displaced large flows lose their path, and Placed ones are pinned to another.
	Displaced, Placed int
	// Stranded traffic has no way left.
	Stranded BitRate
	// Narrowest is as in a Plan. Risk says why a drain would have to be forced.
	Narrowest Bottleneck
	Risk      string
	Notes     []string
}

// Placement is what balancing has added to the routes.
type Placement struct {
	Pins   []PinnedFlow
	Splits []Split
	// Error is as in a Balance.
	Error Share
	// Plan is the last that changed any of it.
	Plan uint64
}

// A PinnedFlow is held to a path between switches.
type PinnedFlow struct {
	Flow Flow
	Path []Link
}

// A Split is one switch's weights towards some leaves.
type Split struct {
	Switch string
	Leaves []string
	// Weights run parallel to Ports. Zero is for a next hop that the guard had taken away, and holds no longer than that does.
	Ports   []string
	Weights []uint16
}
