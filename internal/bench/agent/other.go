//go:build !linux

package agent

import (
	"context"
	"os/exec"
)

// Run fails.
func Run(context.Context, Options) (*Figures, error) { return nil, ErrNoNamespaces }

// AsRoot fails.
func AsRoot(*exec.Cmd) error { return ErrNoNamespaces }
