package hostprobe

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kernelTicker ticks by a timer of the kernel's. Each tick of a time.Ticker also wakes Go's
// monitor thread, which then polls until the work is done, and that is a quarter of an agent's cost.
func kernelTicker(interval time.Duration) (ticks <-chan time.Time, stop func()) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return plainTicker(interval)
	}
	timer, every := os.NewFile(uintptr(fd), "timer"), unix.NsecToTimespec(int64(interval))
	stop = func() { _ = timer.Close() } // it has nothing to flush
	raw, err := timer.SyscallConn()
	if err != nil || unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: every, Value: every}, nil) != nil {
		stop()
		return plainTicker(interval)
	}
	beats := make(chan time.Time, 1)
	go func() {
		var expiries uint64
		// The function is called whenever the timer is ready, until it is closed.
		_ = raw.Read(func(fd uintptr) bool {
			if _, _, errno := unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&expiries)), unsafe.Sizeof(expiries)); errno == 0 {
				select {
				case beats <- time.Now():
				default:
				}
			}
			return false
		})
	}()
	return beats, stop
}
