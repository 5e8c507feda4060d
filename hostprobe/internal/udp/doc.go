// Package udp carries probes in UDP datagrams through the host's own stack.
package udp
