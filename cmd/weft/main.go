// Command weft is the controller and its command line.
package main

import (
	"os"

	"github.com/weft-sdn/weft/internal/cli"
	"github.com/weft-sdn/weft/internal/cli/command"
)

func main() { os.Exit(command.Run(cli.Weft())) }
