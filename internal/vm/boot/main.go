//go:build linux

// Boot runs one script in a new guest that has Soft-RoCE and no network, and exits with its status:
//
//	go run ./internal/vm/boot 'weft-agent doctor' bin/weft-agent
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/weft-sdn/weft/internal/vm"
)

func main() {
	kit := flag.String("kit", "bin/tools/guest", "the folder that 'make guest' filled")
	timeout := flag.Duration("timeout", 5*time.Minute, "how long the guest may live")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: boot [-kit FOLDER] [-timeout DURATION] SCRIPT [PROGRAM...]")
		os.Exit(2)
	}
	result, err := run(*kit, *timeout, flag.Arg(0), flag.Args()[1:])
	fmt.Print(result.Output)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(result.Status)
}

func run(kit string, timeout time.Duration, script string, paths []string) (vm.Result, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	dir, err := os.MkdirTemp("", "weft-guest")
	if err != nil {
		return vm.Result{}, err
	}
	defer os.RemoveAll(dir)
	programs := map[string]string{}
	for _, path := range paths {
		programs[filepath.Base(path)] = path
	}
	image, err := vm.Build(ctx, kit, dir, programs)
	if err != nil {
		return vm.Result{}, err
	}
	machine, err := image.Boot(ctx, vm.Wiring{})
	if err != nil {
		return vm.Result{}, err
	}
	defer machine.Close()
	result, err := machine.Run(ctx, script)
	fmt.Fprint(os.Stderr, machine.Console())
	return result, err
}
