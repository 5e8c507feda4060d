package etcd

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"fmt"
	"io"

	"github.com/weft-sdn/weft/internal/store"
)

// A part keeps within etcd's default limits on a transaction, which are 128
// operations and 1.5 MiB, with room for the fence and the prefix.
const (
	maxPartItems = 120
	maxPartBytes = 1 << 20
)

// A value that has more than plainBytes is stored compressed. Smaller ones stay
// readable with etcdctl.
const (
	plainBytes    = 64 << 10
	maxValueBytes = 64 << 20
	gzipMark      = "\x1f\x8b"
)

// A part is as much of a commit as one transaction takes, with the values as stored.
type part []store.Item

func split(items []store.Item) (parts []part, err error) {
	room := 0
	for _, item := range items {
		plain := len(item.Value)
		item.Value = deflate(item.Value)
		size := len(item.Key) + len(item.Value)
		if size > maxPartBytes || plain > maxValueBytes {
			return nil, fmt.Errorf("the record %.80q is too large for etcd: it may have %d MiB, and %d MiB once compressed", item.Key, maxValueBytes>>20, maxPartBytes>>20)
		}
		if len(parts) == 0 || size > room || len(parts[len(parts)-1]) == maxPartItems {
			parts, room = append(parts, nil), maxPartBytes
		}
		parts[len(parts)-1], room = append(parts[len(parts)-1], item), room-size
	}
	return parts, nil
}

func (p part) encode() []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(p) // strings and bytes always encode
	return b.Bytes()
}

func decodePart(value []byte) (p part, err error) {
	err = gob.NewDecoder(bytes.NewReader(value)).Decode(&p)
	return p, err
}

func deflate(value []byte) []byte {
	if len(value) <= plainBytes && !bytes.HasPrefix(value, []byte(gzipMark)) {
		return value
	}
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(value) // a buffer takes all
	_ = w.Close()
	return b.Bytes()
}

func inflate(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte(gzipMark)) {
		return stored, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	value, err := io.ReadAll(io.LimitReader(r, maxValueBytes+1))
	if len(value) > maxValueBytes {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxValueBytes>>20)
	}
	return value, err
}
