package probe

import (
	"testing"
	"time"
)

var sample = Probe{Lane: 1 << 60, Seq: 7, Sent: time.Unix(1700000000, 5), Synced: true}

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
