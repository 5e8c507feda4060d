// Command weft-agent is the prober that runs on each host.
package main

import (
	"os"
	"runtime"

	"github.com/weft-sdn/weft/internal/cli/agentcli"
	"github.com/weft-sdn/weft/internal/cli/command"
)

func main() {
	// One goroutine does the work. With more processors, Go wakes a second thread to look for more.
	runtime.GOMAXPROCS(1)
	os.Exit(command.Run(agentcli.Root()))
}
