//go:build !linux

package access

import "net"

func unixUser(net.Conn) string { return "" }
