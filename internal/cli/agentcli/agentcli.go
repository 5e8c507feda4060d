// Package agentcli is the command line of weft-agent. It is apart from weft's so
// that the program on every host does not carry the controller and the lab.
package agentcli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/cli/command"
	"github.com/weft-sdn/weft/internal/config"
)

// Root returns the command.
func Root() *cobra.Command {
	var agent hostprobe.Agent
	root := &cobra.Command{
		Use:   "weft-agent --interfaces PATTERN",
		Short: "Probe the fabric from this host's NICs",
		Long: "Registers this host's fabric NICs with the controller, sends the probes that it asks for,\n" +
			"and reports loss and one-way delay. With no controller it sends nothing and keeps trying.",
		Example: "  weft-agent --controller controller.example.net:9601 --interfaces 'rail*'",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			if agent.Name == "" {
				if agent.Name, err = os.Hostname(); err != nil {
					return fmt.Errorf("this host has no name (%w); give it one with --name", err)
				}
			}
			agent.Log = command.Logger(c)
			return agent.Run(c.Context())
		},
	}
	flags := root.Flags()
	flags.StringVar(&agent.Controller, "controller", config.DefaultAgents, "the controller's listen.agents `address`")
	flags.StringSliceVar(&agent.Interfaces, "interfaces", nil, "the fabric NICs: names or shell `patterns`, separated by commas")
	flags.StringVar(&agent.Name, "name", "", "this host's `name` in the fabric (default: its host name)")
	flags.BoolVar(&agent.SyncedClock, "synced-clock", false, "the hosts' clocks agree, as with PTP: measure delay between hosts too")
	cobra.CheckErr(root.MarkFlagRequired("interfaces"))
	return root
}
