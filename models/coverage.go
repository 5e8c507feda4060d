package models

// Coverage says what the lanes watch, what they do not, and at what cost.
type Coverage struct {
	// Of all Links, lanes cross Watched, and tell Separated from every other link
	// by the hosts' counts alone.
	Links, Watched, Separated int
	// Routes counts the pairs of a switch and a prefix that it forwards to.
	Routes, WatchedRoutes int
	// Lanes within one host, between hosts, and of both those that are pinned.
	SameHostLanes, HostToHostLanes, PinnedLanes int
	// Steady is that of the busiest link between switches, Burst of the whole
	// fabric, and Mirror of the busiest switch.
	Steady, Burst, Mirror Budget
	Gaps                  []Gap
}

// A Budget is a rate and its limit.
type Budget struct {
	Used, Limit Rate
}

// A GapKind says why something is not watched. Later releases may add kinds.
type GapKind string

// The kinds of gap.
const (
	GapDown         GapKind = "down"
	GapNoAgent      GapKind = "no-agent"
	GapSilentAgent  GapKind = "silent-agent"
	GapUnplaced     GapKind = "unplaced"
	GapNoPath       GapKind = "no-path"
	GapLearning     GapKind = "learning"
	GapInseparable  GapKind = "inseparable"
	GapRouteWaiting GapKind = "route-waiting"
	GapStopped      GapKind = "stopped"
)

// A Gap is a place that is not watched, or not as well as it could be.
type Gap struct {
	Place Place
	Kind  GapKind
	// Why gives the reason, and the remedy if there is one.
	Why string
}
