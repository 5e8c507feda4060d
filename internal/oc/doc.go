// Package oc holds the Go structs that ygot generates from the YANG modules in
// models/yang. `make generate` rewrites them.
package oc
