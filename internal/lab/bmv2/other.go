//go:build !linux

package bmv2

import "os/exec"

// Exec fails: there are no network namespaces here.
func Exec(string, *exec.Cmd) error { return Available() }

// Within fails likewise.
func Within(string, func() error) error { return Available() }
