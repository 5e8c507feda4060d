package p4rt

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

// copyFields are the fields of the pipeline's packet_in header.
var copyFields = map[string]func(*models.Copy, uint64){
	"stage":        func(c *models.Copy, v uint64) { c.Stage = models.Stage(v) },
	"drop_reason":  func(c *models.Copy, v uint64) { c.Drop = models.DropReason(v) },
	"ingress_port": func(c *models.Copy, v uint64) { c.In = models.PortNumber(v) },
	"egress_port":  func(c *models.Copy, v uint64) { c.Out = models.PortNumber(v) },
	"rule":         func(c *models.Copy, v uint64) { c.Rule = models.Rule(v) },
	"task":         func(c *models.Copy, v uint64) { c.Task = uint16(v) },
	"queue_depth":  func(c *models.Copy, v uint64) { c.QueueDepth = uint32(v) },
	"timestamp":    func(c *models.Copy, v uint64) { c.Time = time.Duration(v) * time.Microsecond },
	"length":       func(c *models.Copy, v uint64) { c.Length = uint32(v) },
}

type copyField struct {
	bit   uint
	width int32
	set   func(*models.Copy, uint64)
}

// A copyDecoder reads PacketIns by the ids of one switch's P4Info.
type copyDecoder struct {
	name   string
	fields map[uint32]copyField
}

func newCopyDecoder(name string, info *p4config.P4Info) *copyDecoder {
	d := &copyDecoder{name: name, fields: map[uint32]copyField{}}
	for _, header := range info.GetControllerPacketMetadata() {
		for _, metadata := range header.GetMetadata() {
			if set := copyFields[metadata.GetName()]; set != nil && header.GetPreamble().GetName() == "packet_in" {
				d.fields[metadata.GetId()] = copyField{bit: 1 << len(d.fields), width: metadata.GetBitwidth(), set: set}
			}
		}
	}
	return d
}

func (d *copyDecoder) decode(packet *p4.PacketIn) (models.Copy, error) {
	copied := models.Copy{Switch: d.name}
	var seen uint
	for _, metadata := range packet.GetMetadata() {
		field, known := d.fields[metadata.GetMetadataId()]
		if !known {
			continue
		}
		digits := bytes.TrimLeft(metadata.GetValue(), "\x00")
		var value uint64
		for _, b := range digits {
			value = value<<8 | uint64(b)
		}
		if len(digits) > 8 || value>>field.width != 0 {
			return models.Copy{}, fmt.Errorf("field %d is wider than %d bits", metadata.GetMetadataId(), field.width)
		}
		field.set(&copied, value)
		seen |= field.bit
	}
	if seen != 1<<len(copyFields)-1 {
		return models.Copy{}, errors.New("a field is missing")
	}
	forwarded := copied.Stage == models.StageEgress && copied.Drop == models.NotDropped
	dropped := copied.Stage == models.StageIngress && copied.Drop != models.NotDropped
	if !forwarded && !dropped {
		return models.Copy{}, fmt.Errorf("stage %d does not go with drop reason %d", copied.Stage, copied.Drop)
	}
	decoded, err := frame.Decode(packet.GetPayload())
	copied.Flow, copied.HopLimit, copied.Payload = decoded.Flow, decoded.HopLimit, decoded.Message()
	return copied, err
}
