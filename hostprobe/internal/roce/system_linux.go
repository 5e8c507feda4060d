package roce

import (
	"math"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/internal/nics"
)

func (s system) LoopsBack(to netip.Addr) bool { return nics.LoopsBack(s.nic, s.local, to) }

func (system) Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

func (system) Lockable() uint64 {
	var capabilities [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0])
	exempt := err == nil && capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0
	var limit unix.Rlimit
	if exempt || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}
