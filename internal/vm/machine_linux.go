package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// Controller is where a guest reaches Wiring.Controller.
const Controller = "192.0.2.100:9600"

// Wiring is all that a machine can reach. The zero value gives it no network.
type Wiring struct {
	// NICs become eth0, eth1 and so on, with these addresses.
	NICs []net.HardwareAddr
	// Controller, if set, is a TCP port on loopback that the guest reaches through a NIC named mgmt.
	Controller netip.AddrPort
}

// A Machine is a running guest.
type Machine struct {
	// Cables has the far end of each NIC. Each read or write is one Ethernet frame.
	Cables []net.Conn

	shell   *shell
	monitor net.Conn
	console transcript
	kill    context.CancelFunc
	ended   chan struct{}
}

// Boot returns when the guest takes commands; ctx limits only that wait. QEMU ends on Close, or
// with this process, however that ends.
func (i Image) Boot(ctx context.Context, wiring Wiring) (_ *Machine, err error) {
	if wiring.Controller.IsValid() && !wiring.Controller.Addr().IsLoopback() {
		return nil, fmt.Errorf("controller %s: a guest may reach loopback only", wiring.Controller)
	}
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	m := &Machine{kill: kill}
	defer func() {
		if err != nil {
			m.Close()
			err = fmt.Errorf("boot a guest: %w\n%s", err, m.Console())
		}
	}()

	qemu := exec.CommandContext(life, "qemu-system-x86_64", i.arguments(wiring)...)
	qemu.Stdout, qemu.Stderr = &m.console, &m.console
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := m.start(qemu, len(wiring.NICs)); err != nil {
		return nil, err
	}

	script := "true"
	if wiring.Controller.IsValid() {
		script = fmt.Sprintf("ip link set eth%d name mgmt && ip address add 192.0.2.15/24 dev mgmt && ip link set mgmt up", len(wiring.NICs))
	}
	result, err := m.Run(ctx, script)
	if err == nil && result.Status != 0 {
		err = errors.New(result.Output)
	}
	return m, err
}

// arguments expects the control port on descriptor 3, the monitor on 4, and the NICs on those after it.
func (i Image) arguments(wiring Wiring) []string {
	args := []string{
		"-accel", "tcg", "-m", "768", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", i.kit + "/vmlinuz", "-initrd", i.initramfs,
		// On a busy machine the kernel's checks of its timers fail, and its self-tests take long.
		"-append", "console=ttyS0 quiet panic=-1 no_timer_check tsc=reliable cryptomgr.notests mitigations=off",
		"-chardev", "socket,id=control,fd=3", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=control",
		"-chardev", "socket,id=monitor,fd=4", "-mon", "monitor",
	}
	for n, mac := range wiring.NICs {
		args = append(args, "-netdev", fmt.Sprintf("socket,id=nic%d,fd=%d", n, 5+n),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=nic%d,mac=%s,romfile=,speed=100000,duplex=full", n, mac))
	}
	if to := wiring.Controller; to.IsValid() {
		// With restrict, the one forwarded port is all that answers. A command serves each connection.
		relay := fmt.Sprintf("'%s' nc %s %d", strings.ReplaceAll(i.busybox(), ",", ",,"), to.Addr(), to.Port())
		args = append(args, "-netdev", "user,id=mgmt,restrict=on,ipv6=off,net=192.0.2.0/24,guestfwd=tcp:"+Controller+"-cmd:"+relay,
			"-device", "virtio-net-pci,netdev=mgmt,romfile=")
	}
	return args
}

func (m *Machine) start(qemu *exec.Cmd, nics int) error {
	defer func() {
		for _, file := range qemu.ExtraFiles {
			file.Close()
		}
	}()
	control, err := attach(qemu, syscall.SOCK_STREAM)
	if err != nil {
		return err
	}
	m.shell = newShell(control)
	if m.monitor, err = attach(qemu, syscall.SOCK_STREAM); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, m.monitor) }()
	for range nics {
		cable, err := attach(qemu, syscall.SOCK_DGRAM)
		if err != nil {
			return err
		}
		m.Cables = append(m.Cables, cable)
	}

	started := make(chan error)
	m.ended = make(chan struct{})
	go func() {
		defer close(m.ended)
		// The death signal comes when the thread that started QEMU ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := qemu.Start()
		started <- err
		if err == nil {
			fmt.Fprintln(&m.console, "QEMU ended:", qemu.Wait())
		}
	}()
	return <-started
}

// attach gives QEMU one of a pair of sockets, and returns the other.
func attach(qemu *exec.Cmd, kind int) (net.Conn, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, kind|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	qemu.ExtraFiles = append(qemu.ExtraFiles, os.NewFile(uintptr(pair[0]), "guest"))
	ours := os.NewFile(uintptr(pair[1]), "host")
	defer ours.Close()
	return net.FileConn(ours)
}

// SetCarrier gives one of Wiring.NICs its carrier, or takes it. The guest notices a moment later.
func (m *Machine) SetCarrier(nic int, up bool) error {
	state := "off"
	if up {
		state = "on"
	}
	_, err := fmt.Fprintf(m.monitor, "set_link nic%d %s\n", nic, state)
	return err
}

// Console is what the guest's kernel and QEMU have printed so far.
func (m *Machine) Console() string { return m.console.String() }

// Close cuts the power, and returns when QEMU has ended.
func (m *Machine) Close() {
	m.kill()
	if m.ended != nil {
		<-m.ended
	}
	if m.shell != nil {
		m.shell.port.Close()
	}
	if m.monitor != nil {
		m.monitor.Close()
	}
	for _, cable := range m.Cables {
		cable.Close()
	}
}

// A transcript can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
