package cli

import (
	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/cli/command"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
)

func serveCommand() *cobra.Command {
	var path string
	c := &cobra.Command{
		Use:   "serve",
		Short: "Manage the switches of a config, until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			cfg, err := config.Load(path)
			if err != nil {
				return err
			}
			return daemon.Run(c.Context(), cfg, nil, command.Logger(c))
		},
	}
	c.Flags().StringVar(&path, "config", defaultConfig, "the config `file`")
	return c
}
