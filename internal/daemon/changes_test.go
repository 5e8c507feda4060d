package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/models"
)

func TestAReloadNamesChangesOfPolicy(t *testing.T) {
	old, next := setup{Config: config.Defaults()}, setup{Config: config.Defaults()}
	for i := range 7 {
		sw := config.Switch{Name: fmt.Sprint("s", i), ACL: []models.ACLRule{{Name: "a"}, {Name: "b"}}}
		old.Switches = append(old.Switches, sw)
		if i == 0 {
			sw.MTUs = map[string]uint16{"eth1": 1500}
		} else {
			sw.ACL = []models.ACLRule{{Name: "b"}, {Name: "a"}}
		}
		next.Switches = append(next.Switches, sw)
	}
	got := differences(old, next)
	if !slices.Contains(got, "switch s0 has other MTUs") || !slices.Contains(got, "acl changed at s1, s2, s3, s4, and 2 more") {
		t.Errorf("it says %q", got)
	}
	next.Trace.PeriodMask <<= 3
	if err := checkFixed(old.Config, next.Config); !strings.Contains(fmt.Sprint(err), "trace.period_bit cannot change") {
		t.Errorf("got %v", err)
	}
}
