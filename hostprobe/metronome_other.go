//go:build !linux

package hostprobe

import "time"

func kernelTicker(interval time.Duration) (ticks <-chan time.Time, stop func()) {
	return plainTicker(interval)
}
