package models

// A Measurement counts the packets that were sent along one path, by whatever
// means, and those of them that were lost.
type Measurement struct {
	// Path names the nodes in the order in which packets reach them.
	Path []string
	// Lost counts as Sent if it is more.
	Sent, Lost uint64
}

// An Interval is the range in which a share lies with 95% confidence.
type Interval struct {
	Low, High Share
}

// A Survey is what a set of measurements says about the links.
type Survey struct {
	// Suspects come lossiest first.
	Suspects []Suspect
	// Background is what a link loses on average, on the paths that cross no
	// suspect. It is zero if there are none.
	Background Share
	// Paths and Links count the different ones along which anything was sent.
	Paths, Links int
}

// A Suspect is a link that loses more than the others.
type Suspect struct {
	// Link names nodes and no ports.
	Link Link
	// Loss is on top of the background.
	Loss     Share
	Interval Interval
	// Confidence is the probability of this link against chance and its rivals.
	Confidence Share
	// Lost of Sent packets were lost on the paths that cross it.
	Sent, Lost uint64
	// Tied holds the other suspects that could take its place and explain the same
	// losses about as well. The measurements do not say which are the faulty ones.
	Tied []Link
}
