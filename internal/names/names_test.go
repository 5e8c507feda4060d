package names

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestCompareCounts(t *testing.T) {
	want := []string{"Ethernet1/2", "Ethernet1/10", "Ethernet2/1", "leaf", "leaf2", "leaf2a", "leaf10"}
	if got := slices.SortedFunc(slices.Values(slices.Sorted(slices.Values(want))), Compare); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzNames(f *testing.F) {
	f.Add("leaf\x1b[2J1", "leaf\u202e01\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		if shown := Printable(a); strings.ContainsFunc(shown, func(r rune) bool { return !strconv.IsPrint(r) }) || CheckPort(a) == nil && shown != a {
			t.Errorf("%q is shown as %q", a, shown)
		}
		if order := Compare(a, b); order != -Compare(b, a) || (order == 0) != (a == b) {
			t.Errorf("%q and %q have no order", a, b)
		}
	})
}
