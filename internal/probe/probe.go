// Package probe is the payload of a probe, which agents write and read, and
// which the controller finds again in copies.
//
// All fields are big-endian:
//
//	0   "WEFT"
//	4   version, 1
//	5   flags: bit 0 says that the sender's clock is synchronised
//	6   reserved, 2 bytes
//	8   lane id, 8 bytes
//	16  sequence number, 8 bytes
//	24  time of sending in nanoseconds since 1970, 8 bytes
//	32  CRC-32 of the bytes before it
//
// Anything after that is padding.
package probe

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/weft-sdn/weft/models"
)

// Size is the length of a probe in bytes.
const Size = 36

const (
	magic      = "WEFT"
	version    = 1
	flagSynced = 1
	sumOffset  = Size - crc32.Size
)

// A Probe is one packet of a lane.
type Probe struct {
	Lane models.LaneID
	Seq  uint64
	Sent time.Time
	// Synced says that Sent may be compared with another synchronised clock.
	Synced bool
}

// Append adds the probe's bytes to b.
func (p Probe) Append(b []byte) []byte {
	start := len(b)
	var flags byte
	if p.Synced {
		flags = flagSynced
	}
	b = append(append(b, magic...), version, flags, 0, 0)
	b = binary.BigEndian.AppendUint64(b, uint64(p.Lane))
	b = binary.BigEndian.AppendUint64(b, p.Seq)
	b = binary.BigEndian.AppendUint64(b, uint64(p.Sent.UnixNano()))
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

var (
	errShort    = errors.New("too short for a probe")
	errForeign  = errors.New("not a probe of this version")
	errChecksum = errors.New("probe has a wrong checksum")
)

// Parse reads the probe at the start of b.
func Parse(b []byte) (Probe, error) {
	switch {
	case len(b) < Size:
		return Probe{}, errShort
	case string(b[:len(magic)]) != magic || b[4] != version:
		return Probe{}, errForeign
	case binary.BigEndian.Uint32(b[sumOffset:]) != crc32.ChecksumIEEE(b[:sumOffset]):
		return Probe{}, errChecksum
	}
	return Probe{
		Lane:   models.LaneID(binary.BigEndian.Uint64(b[8:])),
		Seq:    binary.BigEndian.Uint64(b[16:]),
		Sent:   time.Unix(0, int64(binary.BigEndian.Uint64(b[24:]))),
		Synced: b[5]&flagSynced != 0,
	}, nil
}
