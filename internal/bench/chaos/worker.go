package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

// workerPatience is in real time, and some hundred times what a run takes.
const workerPatience = 5 * time.Minute

type job struct {
	Seed   uint64
	Number int
	Story  bool
	Dir    string
}

// delegate has a worker make a run. One that panics or hangs is a run that did not
// converge, and does not take the others with it.
func delegate(ctx context.Context, worker []string, j job) (result Result, err error) {
	if j.Dir, err = os.MkdirTemp("", "weft-"); err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(j.Dir)
	asked, err := json.Marshal(j)
	if err != nil {
		return Result{}, err
	}
	c := exec.CommandContext(ctx, worker[0], worker[1:]...)
	// Virtual time waits for every goroutine at every step, which is quickest on one thread.
	c.Stdin, c.Env = bytes.NewReader(asked), append(os.Environ(), "GOMAXPROCS=1", "GOGC=250")
	output, err := c.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ctx.Err() != nil {
		return Result{}, ctx.Err()
	} else if err != nil && !ran {
		return Result{}, fmt.Errorf("starting a worker: %w", err)
	}
	if err == nil {
		err = json.NewDecoder(bytes.NewReader(output)).Decode(&result)
	}
	if err != nil {
		return Result{
			Counts:   Counts{runs: 1, unconverged: 1},
			Findings: []string{fmt.Sprintf("it did not finish (%v):\n%s", err, output)},
		}, nil
	}
	return result, nil
}

// Work makes the run that Run has put on its input, writes the result, and ends the
// process. Virtual time is to be had only from a test, so the run is made as one.
func Work(in io.Reader, out io.Writer) error {
	var j job
	if err := json.NewDecoder(in).Decode(&j); err != nil {
		return fmt.Errorf("reading which run to make: %w", err)
	}
	debug.SetTraceback("all")
	time.AfterFunc(workerPatience, func() { panic(fmt.Sprintf("the run has not ended after %s of real time", workerPatience)) })
	testing.Main(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "chaos", F: func(t *testing.T) {
		if err := json.NewEncoder(out).Encode(inVirtualTime(t, j)); err != nil {
			t.Fatal(err)
		}
	}}}, nil, nil)
	return nil
}

func inVirtualTime(t *testing.T, j job) (result Result) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		if result, err = play(t.Context(), j); err != nil {
			t.Fatal(err)
		}
	})
	return result
}
