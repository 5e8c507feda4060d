package bmv2

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

type namespace struct {
	handle  netns.NsHandle
	netlink *netlink.Handle
}

// onThread runs work on a thread that ends with it, so that it can enter a
// namespace without any other goroutine ever running there.
func onThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- work()
			return
		}
		// The main thread never ends. Holding it makes the next goroutine take another.
		done <- onThread(work)
		runtime.UnlockOSThread()
	}()
	return <-done
}

// newNamespace sets the sysctls below /proc/sys/net that this kernel has.
func newNamespace(sysctls map[string]string) (*namespace, error) {
	n := &namespace{handle: netns.None()}
	err := onThread(func() (err error) {
		if n.handle, err = netns.New(); err != nil {
			return err
		}
		for key, value := range sysctls {
			if err := os.WriteFile("/proc/sys/net/"+key, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		n.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE)
		return err
	})
	if err == nil {
		_, err = n.up("lo")
	}
	if err != nil {
		n.close()
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	return n, nil
}

func (n *namespace) close() {
	if n.netlink != nil {
		n.netlink.Close()
	}
	_ = n.handle.Close()
}

func (n *namespace) do(work func() error) error {
	return onThread(func() error {
		if err := netns.Set(n.handle); err != nil {
			return err
		}
		return work()
	})
}

func (n *namespace) up(name string) (netlink.Link, error) {
	link, err := n.netlink.LinkByName(name)
	if err != nil {
		return nil, err
	}
	return link, n.netlink.LinkSetUp(link)
}

// run starts a command in the namespace and waits for it. The kernel kills the
// command when the thread that started it ends, which is to say with the lab.
func (n *namespace) run(command *exec.Cmd, started func(*os.Process)) error {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return n.do(func() error {
		if err := command.Start(); err != nil {
			return err
		}
		started(command.Process)
		return command.Wait()
	})
}

// Exec runs a command in the namespace at a path that Fabric.Namespace gave.
func Exec(path string, command *exec.Cmd) error { return Within(path, command.Run) }

// Within calls work in such a namespace. The sockets that it opens stay there.
func Within(path string, work func() error) error {
	handle, err := netns.GetFromPath(path)
	if err != nil {
		return fmt.Errorf("entering the node's namespace, which takes root: %w", err)
	}
	defer handle.Close()
	return (&namespace{handle: handle}).do(work)
}
