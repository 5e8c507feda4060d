// Package pipeline holds Weft's P4 program as p4c compiled it for BMv2. The
// source is in the p4 folder, and `make p4` compiles it.
package pipeline

import (
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"fmt"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/encoding/prototext"
)

var (
	//go:embed weft.p4info.txt
	p4Info string

	//go:embed weft.json
	deviceConfig string
)

// Config returns the pipeline ready for SetForwardingPipelineConfig. Its cookie
// is a digest of the compiled program, so equal cookies mean equal pipelines.
// The caller owns the result.
func Config() (*p4.ForwardingPipelineConfig, error) {
	info := new(p4config.P4Info)
	if err := prototext.Unmarshal([]byte(p4Info), info); err != nil {
		return nil, fmt.Errorf("reading the built-in P4Info: %w", err)
	}
	digest := sha256.Sum256([]byte(p4Info + deviceConfig))
	return &p4.ForwardingPipelineConfig{
		P4Info:         info,
		P4DeviceConfig: []byte(deviceConfig),
		Cookie:         &p4.ForwardingPipelineConfig_Cookie{Cookie: binary.BigEndian.Uint64(digest[:])},
	}, nil
}
