// Command weft-agent is the prober that runs on each host.
package main

import (
	"os"

	"github.com/weft-sdn/weft/internal/cli/agentcli"
	"github.com/weft-sdn/weft/internal/cli/command"
)

func main() { os.Exit(command.Run(agentcli.Root())) }
