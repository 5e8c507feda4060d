// Package vm boots Debian's kernel, which has Soft-RoCE, under QEMU's software emulation, and runs
// commands in it. It needs neither root nor KVM. prepare.sh fetches what it does need.
//
// Soft-RoCE lives in the first network namespace only, so each host with RDMA is a machine.
package vm
