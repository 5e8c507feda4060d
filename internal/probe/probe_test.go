package probe

import (
	"bytes"
	"testing"
	"time"
)

var sample = Probe{Lane: 1 << 60, Seq: 7, Sent: time.Unix(1700000000, 5), Synced: true, HopLimit: 255}

func TestEveryFlippedBitAndEveryCutIsRefused(t *testing.T) {
	data := sample.Append(nil)
	if got, err := Parse(append(data, "padding"...)); err != nil || got != sample || len(data) != Size {
		t.Fatalf("got %+v, %v", got, err)
	}
	for bit := range 8 * Size {
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := Parse(data); err == nil {
			t.Errorf("bit %d flipped unnoticed", bit)
		}
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := Parse(data[:bit/8]); err == nil {
			t.Errorf("%d bytes passed for a probe", bit/8)
		}
	}
}

func TestEveryFlippedBitShowsAndLeavesTheProbeNamed(t *testing.T) {
	for _, length := range []int{Small, Small + 1, 3*Size - 1, 1472} {
		data := sample.Fill([]byte("kept"), length)[len("kept"):]
		if got, changed, err := Read(data); err != nil || changed || got != sample || len(data) != length {
			t.Fatalf("%d bytes for %d: got %+v, %v, %v", len(data), length, got, changed, err)
		}
		for bit := range 8 * length {
			data[bit/8] ^= 1 << (bit % 8)
			if got, changed, err := Read(data); err != nil || !changed || got != sample {
				t.Fatalf("bit %d of %d bytes: got %+v, %v, %v", bit, length, got, changed, err)
			}
			data[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestCutPayloadIsNotAChangedOne(t *testing.T) {
	data := sample.Fill(nil, 200)
	for length := range data {
		if _, changed, err := Read(data[:length]); changed || (err == nil) != (length >= Size) {
			t.Errorf("%d bytes: got %v, %v", length, changed, err)
		}
	}
	if got := sample.Fill(nil, -1); len(got) != Size {
		t.Errorf("the least that is filled is %d bytes", len(got))
	}
}

// A payload passes for unchanged only if it is what its first statement fills.
func FuzzRead(f *testing.F) {
	f.Add(sample.Fill(nil, Small))
	f.Add(sample.Fill(make([]byte, Size), 100))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, changed, err := Read(data)
		if err != nil {
			return
		}
		if repeats := bytes.HasPrefix(bytes.Repeat(data[:Size], len(data)/Size+1), data); changed == repeats {
			t.Errorf("changed: %v, though the statement repeats: %v", changed, repeats)
		}
		if again, changed, err := Read(got.Fill(nil, len(data))); err != nil || changed || again != got {
			t.Errorf("%+v became %+v, %v, %v", got, again, changed, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(sample.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := Parse(data); err == nil {
			if again, err := Parse(got.Append(nil)); err != nil || again != got {
				t.Errorf("%+v became %+v, %v", got, again, err)
			}
		}
	})
}
