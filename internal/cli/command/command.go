// Package command runs a command line as all of Weft's programs do.
package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/names"
)

// The exit statuses, besides 0.
const (
	failed  = 1
	misused = 2
)

// An Exit is the error of a command that has had its say, and ends with this status.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Run executes a command until it ends or a signal ends it, and returns the exit
// status: 1 if it failed, 2 if it was wrongly called, or that of an Exit.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal is not caught

	status := misused
	prepare(root, func() { status = failed })
	root.SilenceErrors, root.SilenceUsage = true, true
	executed, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(failed, exit.ExitCode()) // of a user's own command, which has had its say
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	for i, line := range strings.Split(strings.TrimSpace(err.Error()), "\n") {
		if line = names.Printable(strings.TrimSpace(line)); i == 0 || status == failed {
			line = root.Name() + ": " + line
		}
		root.PrintErrln(line)
	}
	if status == misused {
		root.PrintErrf("Run '%s --help' for usage.\n", executed.CommandPath())
	}
	return status
}

// prepare has each command say when it is past its arguments, and makes a group
// refuse a subcommand that it lacks.
func prepare(c *cobra.Command, started func()) {
	if run := c.RunE; run != nil {
		c.RunE = func(c *cobra.Command, args []string) error {
			started()
			return run(c, args)
		}
	} else if c.HasParent() {
		c.RunE = func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q for %q", args[0], c.CommandPath())
			}
			return c.Help()
		}
	}
	for _, child := range c.Commands() {
		prepare(child, started)
	}
}

// Logger returns the log of a long-running command.
func Logger(c *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(c.ErrOrStderr(), nil))
}
