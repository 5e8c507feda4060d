// Package mesh judges a host by probes between its own NICs, as Hostmesh does, with no
// controller and so with no knowledge of paths. It does no I/O.
//
// Whatever is wrong with a NIC or its cable touches all of its lanes alike. A fault
// further in touches only the 5-tuples that the switches hash onto it.
package mesh

import (
	"fmt"
	"math"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// MaxRounds is the first round, on all lanes, and those that follow on the suspects.
	MaxRounds = 4

	maxLanesPerPair             = 48
	maxRate         models.Rate = 20000
	maxDSCP                     = 63

	minDuration, maxDuration = 100 * time.Millisecond, 10 * time.Minute
	minTimeout, maxTimeout   = 20 * time.Millisecond, 5 * time.Second
)

// Options say how to probe, and how much loss to allow.
type Options struct {
	// Duration is that of one round.
	Duration     time.Duration
	LanesPerPair int
	// Rate is for the whole host.
	Rate models.Rate
	DSCP uint8
	// Port is where UDP probes go. The source ports follow it.
	Port    uint16
	Timeout time.Duration
	// MaxLoss is the share of its probes that a NIC may lose, out or in.
	MaxLoss float64
}

// Defaults keep clear of the ports of a running agent.
func Defaults() Options {
	return Options{Duration: 3 * time.Second, LanesPerPair: 16, Rate: 4000, DSCP: 26, Port: 9900, Timeout: 250 * time.Millisecond, MaxLoss: 0.001}
}

// Check names the flag whose value is out of range.
func (o Options) Check() error {
	last := int(o.Port) + o.LanesPerPair
	switch {
	case o.Duration < minDuration || o.Duration > maxDuration:
		return fmt.Errorf("--duration must be from %v to %v, not %v", minDuration, maxDuration, o.Duration)
	case o.LanesPerPair < 1 || o.LanesPerPair > maxLanesPerPair:
		return fmt.Errorf("--lanes-per-pair must be from 1 to %d, not %d", maxLanesPerPair, o.LanesPerPair)
	case !(o.Rate >= 1 && o.Rate <= maxRate):
		return fmt.Errorf("--rate must be from 1 to %v probes a second, not %v", maxRate, o.Rate)
	case o.DSCP > maxDSCP:
		return fmt.Errorf("--dscp must be from 0 to %d, not %d", maxDSCP, o.DSCP)
	case o.Port == 0 || last > math.MaxUint16:
		return fmt.Errorf("--port must be from 1 to %d, to leave room for the source ports after it, not %d", math.MaxUint16-o.LanesPerPair, o.Port)
	case o.Port <= models.PortRoCE && models.PortRoCE <= last:
		return fmt.Errorf("--port %d and the source ports after it include %d, which RoCE NICs keep; choose another", o.Port, models.PortRoCE)
	case o.Timeout < minTimeout || o.Timeout > maxTimeout:
		return fmt.Errorf("--timeout must be from %v to %v, not %v", minTimeout, maxTimeout, o.Timeout)
	case !(o.MaxLoss >= 0 && o.MaxLoss < 1):
		return fmt.Errorf("--max-loss must be at least 0%% and under 100%%, not %v%%", 100*o.MaxLoss)
	}
	return nil
}
