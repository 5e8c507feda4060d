package models

// A Measurement counts the packets that were sent along one path, by whatever
// means, and those of them that were lost.
type Measurement struct {
	// Path names the nodes in the order in which packets reach them.
	Path       []string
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
	// Background is what a link that is no suspect loses.
	Background Share
	// Links is the number of links that the measurements cross.
	Links int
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
	// Tied holds the other suspects that explain the same losses about as well.
	// One of them all is faulty, and the measurements do not say which.
	Tied []Link
}
