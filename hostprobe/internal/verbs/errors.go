//go:build verbs && cgo && linux

package verbs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const deviceFolder = "/dev/infiniband"

// failed names a call that returned no object. Not every provider sets errno.
func failed(call string, cause error) error {
	if cause == nil {
		return fmt.Errorf("%s failed; see the kernel's log", call)
	}
	return fmt.Errorf("%s: %w", call, cause)
}

// check is for the calls that return zero or an errno, of either sign.
func check(call string, code int) error {
	if code == 0 {
		return nil
	}
	return failed(call, unix.Errno(max(code, -code)))
}

// failedToPin is failed for the calls that lock memory. The kernel says EPERM if
// the limit is zero.
func failedToPin(call string, cause error) error {
	var limit unix.Rlimit
	short := errors.Is(cause, unix.ENOMEM) || errors.Is(cause, unix.EPERM)
	if !short || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return failed(call, cause)
	}
	return fmt.Errorf("%w; this process may lock only %d KiB: raise that with ulimit -l or systemd's LimitMEMLOCK, or grant CAP_IPC_LOCK",
		failed(call, cause), limit.Cur>>10)
}

// failedToOpen looks at the device's file itself, since libibverbs tries a second
// path and reports only what became of that.
func failedToOpen(file string, cause error) error {
	path := filepath.Join(deviceFolder, file)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("ibv_open_device: %s: %w; let this user or container read and write it", path, err)
	}
	return errors.Join(failedToPin("ibv_open_device", cause), unix.Close(fd))
}

// unlisted explains a device that the kernel has and libibverbs does not show.
func unlisted(name string) error {
	if nodes, _ := os.ReadDir(deviceFolder); len(nodes) == 0 {
		return fmt.Errorf("ibv_get_device_list: %s is not listed, and %s has nothing that this user can see; load the module ib_uverbs, or pass that folder to the container",
			name, deviceFolder)
	}
	return fmt.Errorf("ibv_get_device_list: %s is not listed; install its provider library (ibverbs-providers on Debian), and check that its uverbs file is in %s",
		name, deviceFolder)
}
