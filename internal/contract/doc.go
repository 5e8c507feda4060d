// Package contract holds the tests that must pass alike on the emulator and on
// BMv2, so that the emulator is never the kinder of the two. They cover the
// P4Runtime server, the pipeline, Weft's client of both, the whole loop and traces.
//
// The BMv2 half runs as root with simple_switch_grpc on the PATH, and is
// otherwise skipped.
package contract
