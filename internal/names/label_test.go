package names

import (
	"fmt"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func TestParseLabel(t *testing.T) {
	for text, want := range map[string]uint32{"0": 0, "010": 10, "0x00001A": 26, "0XFFFFFF": models.MaxLabel} {
		if got, err := ParseLabel(text); err != nil || got != (models.Label{Number: want, Set: true}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "0x", "1a", "-1", "16777216", "0x1000000", "4294967297", "1_0"} {
		if got, err := ParseLabel(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func FuzzParseLabel(f *testing.F) {
	f.Add("0x1a")
	f.Fuzz(func(t *testing.T, text string) {
		label, err := ParseLabel(text)
		if again, _ := ParseLabel(fmt.Sprint(label.Number)); err == nil && again != label {
			t.Errorf("%q gives %v, and that gives %v", text, label, again)
		}
	})
}
