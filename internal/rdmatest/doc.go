// Package rdmatest holds the tests that need real verbs. They run in virtual machines with
// Soft-RoCE, and only under `make test-rdma`, which sets WEFT_GUEST to what those boot.
package rdmatest
