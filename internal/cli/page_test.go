package cli

import (
	"strings"
	"testing"

	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestWhatSwitchesSayStaysText(t *testing.T) {
	const hostile = "a\x1b[2J\tb\nc\u202e"
	var out strings.Builder
	(&page{out: &out}).status(&weftv1.GetStatusResponse{Switches: []*weftv1.SwitchStatus{{Name: hostile, WriteFailure: hostile}}})
	if got := out.String(); strings.ContainsAny(got, "\x1b\t\u202e") || strings.Count(got, `a\x1b[2J\tb\nc\u202e`) != 3 {
		t.Errorf("printed %q", got)
	}
}
