//go:build !linux

package roce

func (system) Lockable() uint64 { return 0 }
