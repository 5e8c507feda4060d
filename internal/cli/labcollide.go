package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/bench/collide"
	"github.com/weft-sdn/weft/internal/lab"
)

// benchCollide is weft-bench balance with a --dataplane.
func benchCollide(c *cobra.Command, options lab.Options, asJSON bool) error {
	switch {
	case options.Dataplane != lab.BMv2:
		return fmt.Errorf("--dataplane must be %s, not %q; leave it out for the simulated figures", lab.BMv2, options.Dataplane)
	case c.Flags().Changed("seeds") || c.Flags().Changed("steady-seeds"):
		return errors.New("--seeds and --steady-seeds are for the simulated figures; leave out either them or --dataplane")
	}
	return inTempDir(&options, func() error {
		f, err := collide.Run(c.Context(), collide.Options{Dir: options.Dir, Seed: options.Seed, Progress: c.ErrOrStderr()})
		switch {
		case err != nil:
			return err
		case asJSON:
			return json.NewEncoder(c.OutOrStdout()).Encode(f)
		}
		p := &page{out: c.OutOrStdout()}
		p.line("%d TCP flows collided on a link of %g Mb/s. The slowest had %g Mb/s before Weft acted, and %g Mb/s after.", f.Flows, f.Link, f.Before, f.After)
		p.line("That is %.1f%% of the %g Mb/s that one such flow has alone.", 100*f.Ratio, f.Fair)
		return p.err
	})
}
