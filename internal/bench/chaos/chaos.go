// Package chaos mistreats a whole controller, on an emulated fabric in virtual time,
// while package check judges its every write.
//
// The seed and a run's number fix its fabric and all that is done to it. The order of
// goroutines and the jitter of reconnections are not seeded, so a replay tells the same
// story but need not make the same writes.
package chaos

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Counts are the figures of one run or of many, by name.
type Counts map[string]int

// The counts that must be zero.
const (
	violations    = "violations"
	unconverged   = "unconverged"
	restartWrites = "restart_forwarding_writes"
	restartLost   = "restart_packets_lost"
)

// The counts of what was done.
const (
	runs           = "runs"
	writesChecked  = "writes_checked"
	writesFailed   = "writes_failed"
	writesExcused  = "writes_excused"
	linkFaults     = "link_faults"
	floorBound     = "runs_where_floor_bound"
	reboots        = "reboots"
	foreignEdits   = "foreign_edits"
	streamsCut     = "streams_cut"
	crashes        = "crashes"
	drains         = "drains"
	drainsRefused  = "drains_refused"
	undrains       = "undrains"
	freezes        = "freezes"
	restarts       = "restarts"
	restartPackets = "restart_packets_sent"
)

// Names lists every count, starting with those that must be zero.
func Names() []string {
	return []string{
		violations, unconverged, restartWrites, restartLost, runs, writesChecked, writesFailed, writesExcused, linkFaults, floorBound,
		reboots, foreignEdits, streamsCut, crashes, drains, drainsRefused, undrains, freezes, restarts, restartPackets,
	}
}

// A Result is what came of one run.
type Result struct {
	Counts Counts
	// Findings say why any count that must be zero is not.
	Findings []string
	// Story is all that happened, if that was asked for.
	Story []string
}

// Options say which runs to make.
type Options struct {
	Seed uint64
	// First is the number of the first of the Runs.
	First, Runs int
	// Stories has Progress told all that happens, and not only the findings.
	Stories  bool
	Progress io.Writer
	// Keep, unless it is empty, is a folder for the story of each run that has a finding.
	Keep string
	// Worker is the command line of a program that calls Work.
	Worker []string
}

// Run makes the runs, each in a process of its own, on all cores.
func Run(ctx context.Context, options Options) (Counts, error) {
	if options.Keep != "" {
		if err := os.MkdirAll(options.Keep, 0o750); err != nil {
			return nil, fmt.Errorf("making the folder for stories: %w", err)
		}
	}
	var mu sync.Mutex
	total := Counts{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for number := options.First; number < options.First+options.Runs && ctx.Err() == nil; number++ {
		group.Go(func() error {
			result, err := delegate(ctx, options.Worker, job{Seed: options.Seed, Number: number, Story: options.Stories || options.Keep != ""})
			if err == nil {
				err = options.keep(number, result)
			}
			if err != nil {
				return fmt.Errorf("run %d: %w", number, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for name, count := range result.Counts {
				total[name] += count
			}
			if options.Stories {
				fmt.Fprintln(options.Progress, strings.Join(result.Story, "\n"))
			}
			for _, finding := range result.Findings {
				fmt.Fprintf(options.Progress, "run %d: %s\n", number, finding)
			}
			if total[runs]%100 == 0 {
				fmt.Fprintf(options.Progress, "%d runs of %d\n", total[runs], options.Runs)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if total[runs] < options.Runs {
		return nil, context.Cause(ctx)
	}
	return total, nil
}

func (o Options) keep(number int, result Result) error {
	if o.Keep == "" || len(result.Findings) == 0 {
		return nil
	}
	text := strings.Join(append(result.Story, result.Findings...), "\n") + "\n"
	return os.WriteFile(filepath.Join(o.Keep, fmt.Sprintf("seed-%d-run-%d.txt", o.Seed, number)), []byte(text), 0o600)
}
