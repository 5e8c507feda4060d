package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/bench/chaos"
)

const (
	chaosWorker  = "chaos-worker"
	maxChaosRuns = 1_000_000
)

func chaosCommand() *cobra.Command {
	options := chaos.Options{First: 1}
	var only int
	var asJSON bool
	c := &cobra.Command{
		Use:   "chaos",
		Short: "Check every write through faults, reboots, edits and crashes, in virtual time; then fail over on etcd",
		Args:  cobra.NoArgs,
		PreRunE: func(c *cobra.Command, _ []string) error {
			seeded := c.Flags().Changed("seed")
			if options.Stories = c.Flags().Changed("run"); options.Stories {
				if !seeded {
					return errors.New("--run needs the --seed that the benchmark printed")
				}
				options.First, options.Runs = only, 1
			}
			if !seeded {
				options.Seed = rand.Uint64()
			}
			if min(options.First, options.Runs) < 1 || max(options.First, options.Runs) > maxChaosRuns {
				return errors.New("--runs and --run must be from 1 to 1,000,000")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return fmt.Errorf("finding this program, to run it again for each run: %w", err)
			}
			options.Progress, options.Worker = c.ErrOrStderr(), []string{self, chaosWorker}
			fmt.Fprintf(options.Progress, "seed %d\n", options.Seed)
			counts, err := chaos.Run(c.Context(), options)
			if err != nil {
				return err
			}
			figures, names := map[string]*float64{}, chaos.Names()
			for _, name := range names {
				figures[name] = new(float64(counts[name]))
			}
			if asJSON {
				return json.NewEncoder(c.OutOrStdout()).Encode(figures)
			}
			rows := [][]string{{"FIGURE", "VALUE"}}
			for _, name := range names {
				value := "not measured"
				if figures[name] != nil {
					value = strconv.FormatFloat(*figures[name], 'f', -1, 64)
				}
				rows = append(rows, []string{name, value})
			}
			p := &page{out: c.OutOrStdout()}
			p.table(rows)
			return p.err
		},
	}
	flags := c.Flags()
	flags.Uint64Var(&options.Seed, "seed", 0, "seeds all that is done in each run (default: a new one each time)")
	flags.IntVar(&options.Runs, "runs", 1000, "how many runs to make")
	flags.IntVar(&only, "run", 0, "make only the run with this number, and tell its story")
	flags.StringVar(&options.Keep, "keep", "", "a folder for the story of each run that has a finding, since a replay may not have it")
	flags.BoolVar(&asJSON, "json", false, "print the figures as one JSON object")
	c.MarkFlagsMutuallyExclusive("runs", "run")
	return c
}

func chaosWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: chaosWorker, Short: "Make one run for chaos", Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return chaos.Work(c.InOrStdin(), c.OutOrStdout()) },
	}
}
