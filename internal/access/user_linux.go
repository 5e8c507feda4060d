package access

import (
	"net"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"
)

// unixUser returns who the kernel says is at the other end of a Unix socket, or nothing.
func unixUser(conn net.Conn) (name string) {
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return ""
	}
	raw, err := local.SyscallConn()
	if err != nil {
		return ""
	}
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			name = strconv.FormatUint(uint64(peer.Uid), 10)
		}
	})
	if known, err := user.LookupId(name); err == nil {
		return known.Username
	}
	return name
}
