package cli

import "testing"

func FuzzSpeedFlag(f *testing.F) {
	for _, text := range []string{"10Mbit/s", "2.5 Gbps", "1.001kbit/s", "0bit/s", "10MB/s", "1e9bit/s"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second speedFlag
		if first.Set(text) != nil {
			return
		}
		if err := second.Set(first.String()); err != nil || second != first || first < 1 {
			t.Errorf("%q is read as %v, written as %s, and read back as %v (%v)", text, float64(first), &first, float64(second), err)
		}
	})
}
