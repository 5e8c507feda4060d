package frame

import (
	"encoding/binary"

	"github.com/weft-sdn/weft/models"
)

// A RoCEv2 datagram is a UDP payload: a base transport header, a datagram header, the
// message padded to whole words, and a checksum (InfiniBand Architecture, volume 1,
// chapter 9 and annex A17).
const (
	opcodeSendDatagram = 0x64
	roceHeaderBytes    = 12 + 8
	roceChecksumBytes  = 4
)

// A Datagram is the header of a RoCE datagram.
type Datagram struct {
	// To is the receiver's queue pair, and Key what that asks for.
	To, Key uint32
}

// Datagram reports whether the packet is one.
func (p Packet) Datagram() (Datagram, bool) {
	if p.Flow.Dst.Port() != models.PortRoCE || len(p.Payload) < roceHeaderBytes || p.Payload[0] != opcodeSendDatagram {
		return Datagram{}, false
	}
	return Datagram{To: binary.BigEndian.Uint32(p.Payload[4:]) & (1<<24 - 1), Key: binary.BigEndian.Uint32(p.Payload[12:])}, true
}

// Message returns what the frame has of a RoCE datagram's message, or else of the payload.
func (p Packet) Message() []byte {
	if _, is := p.Datagram(); !is {
		return p.Payload
	}
	padding := int(p.Payload[1] >> 4 & 3)
	end := min(len(p.Payload), len(p.Payload)+p.cut-padding-roceChecksumBytes)
	return p.Payload[roceHeaderBytes:max(end, roceHeaderBytes)]
}

// Wrap returns the UDP payload that carries a message, with zeros for its checksum.
func (d Datagram) Wrap(message []byte) []byte {
	const defaultPartition = 0xffff
	padding := -len(message) & 3
	b := make([]byte, roceHeaderBytes+len(message)+padding+roceChecksumBytes)
	b[0], b[1] = opcodeSendDatagram, byte(padding<<4)
	binary.BigEndian.PutUint16(b[2:], defaultPartition)
	binary.BigEndian.PutUint32(b[4:], d.To)
	binary.BigEndian.PutUint32(b[12:], d.Key)
	copy(b[roceHeaderBytes:], message)
	return b
}
