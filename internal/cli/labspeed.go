package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

// A speedFlag is a rate in the config's notation.
type speedFlag models.BitRate

func (*speedFlag) Type() string { return "rate" }

func (s *speedFlag) String() string {
	if *s == 0 {
		return ""
	}
	return lab.FormatSpeed(models.BitRate(*s))
}

func (s *speedFlag) Set(text string) error {
	rate, err := models.ParseBitRate(text)
	*s = speedFlag(rate)
	return err
}

func labSpeedCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "speed --dir FOLDER FROM TO RATE",
		Short:   "Change the speed of one cable, in both directions",
		Example: "  weft lab speed --dir lab leaf1 spine2 10Mbit/s",
		Args:    cobra.ExactArgs(3),
	}
	return ordering(c, func(remote *lab.Remote, args []string, p *page) error {
		var speed speedFlag
		if err := speed.Set(args[2]); err != nil {
			return err
		}
		link, untold, err := remote.SetSpeed(c.Context(), args[0], args[1], models.BitRate(speed))
		if err != nil {
			return err
		}
		p.line("The cable of %s now carries %s each way.", link, models.BitRate(speed))
		var edits []string
		for _, port := range untold {
			edits = append(edits, fmt.Sprintf("under %s, speed: {%s: %s}", port.Node, port.Name, &speed))
		}
		p.section("The controller cannot learn that over gNMI. Put this in weft.yaml, and reload it:", edits)
		return nil
	})
}
