package bmv2

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
)

const bootPatience = time.Minute

// A process is a switch or an agent.
type process struct {
	cancel context.CancelFunc
	done   chan struct{}
	// err is set when done is closed, if the process ended without being told to.
	err error
}

func (f *Fabric) spawn(ctx context.Context, node string, started func(*os.Process), program string, args ...string) *process {
	ctx, cancel := context.WithCancel(ctx)
	p := &process{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		path := filepath.Join(f.config.Logs, node+".log")
		log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			p.err = err
			return
		}
		defer log.Close()
		command := exec.CommandContext(ctx, program, args...)
		command.Stdout, command.Stderr = log, log
		if err := f.nodes[node].run(command, started); ctx.Err() == nil {
			p.err = fmt.Errorf("%s: %s ended (%v); see %s", node, filepath.Base(program), err, path) //nolint:errorlint // err may be nil
		}
	}()
	return p
}

func (p *process) stop() error {
	p.cancel()
	<-p.done
	return p.err
}

// P4Runtime returns a switch's address. A Unix socket reaches into its namespace
// with no address or route in the machine's own.
func (f *Fabric) P4Runtime(name string) string {
	return "unix:" + filepath.Join(f.config.Sockets, name+".sock")
}

// Reboot starts a switch afresh, with no pipeline, and waits until it listens.
func (f *Fabric) Reboot(ctx context.Context, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if old := f.switches[name]; old != nil {
		_ = old.stop() // one that has died is all the more in need of it
	}
	sw := f.config.Fabric.Switches[slices.IndexFunc(f.config.Fabric.Switches, func(s blueprint.Switch) bool { return s.Name == name })]
	args := []string{"--no-p4", "--device-id", strconv.FormatUint(sw.DeviceID, 10)}
	for i, port := range sw.Ports {
		args = append(args, "-i", fmt.Sprintf("%d@%s", i+1, port))
	}
	args = append(args, "--", "--grpc-server-addr", f.P4Runtime(name), "--cpu-port", strconv.Itoa(blueprint.CPUPort))
	p := f.spawn(context.WithoutCancel(ctx), name, func(*os.Process) {}, switchProgram, args...)
	f.switches[name] = p

	ctx, cancel := context.WithTimeout(ctx, bootPatience)
	defer cancel()
	for {
		if conn, err := socket.OrSystem(nil).Dial(ctx, f.P4Runtime(name)); err == nil {
			return conn.Close()
		}
		select {
		case <-p.done:
			delete(f.switches, name)
			return p.err
		case <-ctx.Done():
			return fmt.Errorf("%s: waiting for %s to listen: %w", name, switchProgram, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// RunAgent runs weft-agent on a host until ctx ends. All hosts share the
// machine's clock.
func (f *Fabric) RunAgent(ctx context.Context, host, controller string) error {
	started := func(agent *os.Process) {
		f.agentsMu.Lock()
		defer f.agentsMu.Unlock()
		if f.agents[host] = agent; f.frozen[host] {
			_ = agent.Signal(syscall.SIGSTOP) // it fails only for an agent that has ended
		}
	}
	p := f.spawn(ctx, host, started, f.config.Agent, "--name", host, "--controller", controller, "--interfaces", "nic*", "--synced-clock")
	<-p.done
	return p.stop()
}

// Freeze stops a host's agent where it is, and any that starts later, or lets it go on.
func (f *Fabric) Freeze(host string, frozen bool) error {
	f.agentsMu.Lock()
	defer f.agentsMu.Unlock()
	f.frozen[host] = frozen
	signal := syscall.SIGCONT
	if frozen {
		signal = syscall.SIGSTOP
	}
	if agent := f.agents[host]; agent != nil {
		if err := agent.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return fmt.Errorf("%s: signalling the agent: %w", host, err)
		}
	}
	return nil
}
