package agent

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weft-sdn/weft/internal/cli/agentcli"
	"github.com/weft-sdn/weft/internal/cli/command"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weft-agent": func() { os.Exit(command.Run(agentcli.Root())) }})
}

func run(t *testing.T, program string) (*Figures, error) {
	t.Helper()
	const moment = 200 * time.Millisecond
	f, err := Run(t.Context(), Options{
		Program: program, Dir: t.TempDir(), Seed: 1, Progress: io.Discard, Schedule: Schedule{Warm: moment, Quiet: 5 * moment, Stops: 1, Stop: 2 * moment, Gap: moment},
	})
	if errors.Is(err, ErrNoNamespaces) {
		t.Skip(err)
	}
	return f, err
}

func TestAShortRunAddsUp(t *testing.T) {
	f, err := run(t, "weft-agent")
	if err != nil {
		t.Fatalf("%v, with %+v", err, f)
	}
	if f.FalseLoss != 0 || f.Reported != f.Dropped || f.Settled > f.Sent || f.Stops != 1 || f.CPU <= 0 || f.RSS < 1 || f.ProbeRate <= 0 {
		t.Errorf("%+v", f)
	}
}

func TestAnAgentThatEndsGivesNoFigures(t *testing.T) {
	if f, err := run(t, "false"); f != nil || err == nil || !strings.Contains(err.Error(), "false ended (exit status 1)") {
		t.Errorf("%v, with %+v", err, f)
	}
}
