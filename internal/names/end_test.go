package names

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzParseEnd(f *testing.F) {
	for _, seed := range []string{"10.1.0.0/24:443", "[fd00::1]:443", "any", "host1:nic1:7", "[", "::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseEnd(text)
		if err != nil || e.Name == text {
			return
		}
		spelt := "any"
		if e.Prefix.IsValid() {
			spelt = "[" + e.Prefix.String() + "]"
		} else if !strings.Contains(text, "any") {
			t.Errorf("%q matches everything", text)
		}
		if e.Port != 0 {
			spelt += fmt.Sprint(":", e.Port)
		}
		if again, err := ParseEnd(spelt); err != nil || again != e {
			t.Errorf("%q gives %v, and %q gives %v, %v", text, e, spelt, again, err)
		}
	})
}
