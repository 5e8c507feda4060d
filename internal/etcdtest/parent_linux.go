package etcdtest

import "syscall"

// dieWithParent leaves no member behind a test that panics or times out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
