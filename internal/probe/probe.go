// Package probe is the payload of a probe, which agents write and read, and
// which the controller finds again in copies.
//
// All fields are big-endian:
//
//	0   "WEFT"
//	4   version, 1
//	5   flags: bit 0 says that the sender's clock is synchronised
//	6   the TTL with which it left, or 0 for 64
//	7   reserved
//	8   lane id, 8 bytes
//	16  sequence number, 8 bytes
//	24  time of sending in nanoseconds since 1970, 8 bytes
//	32  CRC-32 of the bytes before it
//
// Those bytes repeat to the end of the payload, so whatever bits are changed on
// the way, the change shows and an intact repeat still names the probe.
package probe

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// Size is the length in bytes of one statement of a probe.
	Size = 36

	// Small is the payload of a probe that is not large: two statements.
	Small = 2 * Size

	// LargeEvery is how often a probe is large, on a lane that has large ones.
	LargeEvery = 4

	// HopLimit is the TTL with which a probe leaves, unless it says otherwise.
	HopLimit = 64
)

// IsLarge reports whether it is a probe's turn to be large. A lane's first are
// small, so its path is learnt even where large packets are lost.
func IsLarge(seq uint64) bool { return seq%LargeEvery == LargeEvery-1 }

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
	// HopLimit is zero for the usual one.
	HopLimit uint8
}

// Hops returns the number of routers that a probe has passed, by the TTL that it has left.
func (p Probe) Hops(ttl uint8) int { return int(cmp.Or(p.HopLimit, HopLimit)) - int(ttl) }

// Append adds the probe's bytes to b.
func (p Probe) Append(b []byte) []byte {
	start := len(b)
	var flags byte
	if p.Synced {
		flags = flagSynced
	}
	b = append(append(b, magic...), version, flags, p.HopLimit, 0)
	b = binary.BigEndian.AppendUint64(b, uint64(p.Lane))
	b = binary.BigEndian.AppendUint64(b, p.Seq)
	b = binary.BigEndian.AppendUint64(b, uint64(p.Sent.UnixNano()))
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

// Fill adds a payload of the given length to b, but no less than one statement.
func (p Probe) Fill(b []byte, length int) []byte {
	start := len(b)
	b = p.Append(b)
	for have := Size; have < length; have = len(b) - start {
		b = append(b, b[start:start+min(have, length-have)]...)
	}
	return b
}

var (
	errShort    = errors.New("too short for a probe")
	errForeign  = errors.New("not a probe of this version")
	errChecksum = errors.New("probe has a wrong checksum")
)

// Read finds the probe in a payload, or in as much of one as a copy kept, and
// reports whether any of those bytes were changed on the way.
func Read(payload []byte) (p Probe, changed bool, err error) {
	if p, err = Parse(payload); err == nil {
		return p, !bytes.Equal(payload[Size:], payload[:len(payload)-Size]), nil
	}
	for at := Size; at+Size <= len(payload); at += Size {
		if p, again := Parse(payload[at:]); again == nil {
			return p, true, nil
		}
	}
	return Probe{}, false, err
}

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
		Synced: b[5]&flagSynced != 0, HopLimit: b[6],
	}, nil
}
