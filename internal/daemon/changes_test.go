package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

func TestAReloadChangesAllOfBalance(t *testing.T) {
	old := setup{Config: config.Defaults(), dials: map[string]dial{"s": {}}}
	next := old
	old.Switches, next.Switches = []config.Switch{{Name: "s"}}, []config.Switch{{Name: "s", Speeds: map[string]models.BitRate{"eth1": 1e9}}}
	next.Balance = models.BalanceSettings{SampleRate: 50, Large: 0.1, Linger: time.Hour}
	want := []string{
		"balance.sample_rate: 200 -> 50", "balance.large: 2% -> 10%", "balance.linger: 1m0s -> 1h0m0s", "balance.pins: 1000 -> 0",
		"balance.weights: true -> false", "switch s has other speeds",
	}
	if got, err := differences(old, next), checkFixed(old.Config, next.Config); err != nil || !slices.Equal(got, want) {
		t.Errorf("it says %q, %v", got, err)
	}
	if core := CoreConfig(next.Config); core.Balance != next.Balance || core.Switches[0].Speeds["eth1"] != 1e9 {
		t.Errorf("the core gets %+v", core)
	}
}
