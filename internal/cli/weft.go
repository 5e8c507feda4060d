// Package cli is the command line of weft and of weft-bench.
package cli

import (
	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/internal/cli/command"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
)

const defaultConfig = "weft.yaml"

// Weft returns the weft command.
func Weft() *cobra.Command {
	root := &cobra.Command{
		Use:   "weft",
		Short: "Weft finds the link that loses packets in a RoCE fabric, and steers around it",
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run the controller:", []*cobra.Command{serveCommand()}},
		{"Ask a running controller:", []*cobra.Command{
			statusCommand(), topologyCommand(), linksCommand(), incidentsCommand(), explainCommand(), whyCommand(), coverageCommand(),
			weightsCommand(), eventsCommand(),
		}},
		{"Use measurements of your own:", []*cobra.Command{locateCommand()}},
		{"Try it without a network:", []*cobra.Command{demoCommand(), labCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, c := range group.commands {
			c.GroupID = group.title
			root.AddCommand(c)
		}
	}
	return root
}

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
