// Package bmv2 runs a lab on simple_switch_grpc and Linux hosts.
//
// Each switch and host has a network namespace, and one more holds the cables.
// The namespaces have no names and the processes die with the lab, so the kernel
// clears everything away however the lab ends.
package bmv2

import (
	"errors"
	"os"
	"os/exec"
	"runtime"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
)

const switchProgram = "simple_switch_grpc"

// Config says what to build.
type Config struct {
	Fabric   *blueprint.Fabric
	Observer blueprint.Observer
	// Sockets and Logs are folders.
	Sockets, Logs string
	// Agent is the path of weft-agent.
	Agent string
}

// Available says why this machine cannot run such a lab, if it cannot.
func Available() error {
	if runtime.GOOS != "linux" {
		return errors.New("the bmv2 data plane needs Linux")
	}
	if _, err := exec.LookPath(switchProgram); err != nil {
		return errors.New("the bmv2 data plane needs simple_switch_grpc on the PATH; see https://github.com/p4lang/behavioral-model")
	}
	if os.Geteuid() != 0 {
		return errors.New("the bmv2 data plane needs root, to make network namespaces")
	}
	return nil
}
