//go:build !linux

package doctor

import "errors"

// Read fails.
func Read([]string) (Host, error) { return Host{}, errors.New("only a Linux host can be checked") }
