package roce

import (
	"math"

	"golang.org/x/sys/unix"
)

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
