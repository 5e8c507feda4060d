//go:build !linux

package roce

import "net/netip"

func (system) LoopsBack(netip.Addr) bool { return false }

func (system) Yield() {}

func (system) Lockable() uint64 { return 0 }
