// Package agent measures what the real weft-agent costs its host, and whether it
// blames the network for being held up itself. The agent is a process of its own, in
// network namespaces whose packet counters are the truth.
package agent

import (
	"errors"
	"io"
	"time"
)

// ErrNoNamespaces is in the error of a run that this machine or user cannot make.
var ErrNoNamespaces = errors.New("this benchmark needs Linux, and root or unprivileged user namespaces")

// Options say how to run.
type Options struct {
	// Program is the path of weft-agent, and Dir an empty folder.
	Program, Dir string
	// Seed fixes the times of the stops, and the probes that are dropped.
	Seed uint64
	Schedule
	// Progress gets a line for each step.
	Progress io.Writer
}

// A Schedule is the length of a run.
type Schedule struct {
	// Quiet is how long the agent's CPU time is measured, after Warm.
	Warm, Quiet time.Duration
	// Then come Stops, each as long as Stop and after a random gap of up to Gap.
	Stops     int
	Stop, Gap time.Duration
}

// Full is the schedule for which the figures are stated.
func Full() Schedule {
	return Schedule{Warm: 2 * time.Second, Quiet: 30 * time.Second, Stops: 20, Stop: 2 * time.Second, Gap: 3 * time.Second}
}

// Short is enough to see that the benchmark works.
func Short() Schedule {
	s := Full()
	s.Quiet, s.Stops = 3*time.Second, 2
	return s
}

// Figures are the outcome.
type Figures struct {
	// CPU is user and system time, in percent of one core, and ProbeRate what the
	// network saw the agent send meanwhile.
	CPU        float64 `json:"cpu_pct"`
	CPUSeconds float64 `json:"cpu_measured_s"`
	ProbeRate  float64 `json:"probes_per_s"`
	// RSS is the peak of the whole run, in millions of bytes.
	RSS float64 `json:"rss_mb"`

	// FalseLoss counts the probes of both agents that were reported lost and not dropped,
	// even if that was taken back.
	FalseLoss uint64 `json:"false_loss"`
	// Dropped is the network's own count. Reported are those of them that the agent named.
	Dropped  uint64 `json:"dropped"`
	Reported uint64 `json:"reported"`
	// LaneLoss is the loss of the lossy lane as the agent has it, in percent.
	LaneLoss float64 `json:"lane_loss_pct"`
	Stops    int     `json:"stops"`

	// Sent is the network's count for both agents. Settled are those that a report spoke
	// for, so that silence cannot pass for accuracy.
	Sent           uint64 `json:"probes_sent"`
	Settled        uint64 `json:"probes_settled"`
	SettledBetween uint64 `json:"probes_settled_between_hosts"`
	NICs           int    `json:"nics"`
	// Lanes are those that the measured agent sends.
	Lanes int `json:"lanes"`
}
