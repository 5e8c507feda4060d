package nics

import (
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/models"
)

// A watch looks at some NICs every 2 s of its own time.
type watch struct {
	testing.TB
	Watcher
	nics []models.NIC
	now  time.Time
}

func (w *watch) look() models.Health {
	w.now = w.now.Add(2 * time.Second)
	return w.Examine(w.nics, w.now)
}

// want looks, and checks the ailments, each written as kind/NIC.
func (w *watch) want(ailments ...string) models.Health {
	w.Helper()
	health := w.look()
	var got []string
	for _, a := range health.Ailments {
		got = append(got, string(a.Kind)+"/"+a.NIC)
	}
	if !slices.Equal(got, ailments) {
		w.Fatalf("got %v, want %v", health.Ailments, ailments)
	}
	return health
}

func (w *watch) pass(d time.Duration) { w.now = w.now.Add(d) }

func TestAMissingGIDTakesTwoLooksAndIsFoundAgain(t *testing.T) {
	sys := newTree(t)
	w := watch{TB: t, nics: []models.NIC{sys.card(0), sys.netdev("eth0", 9)}}
	if got := w.want().NICs; !slices.Equal(got, []models.NICHealth{{Name: "rail0", Device: "mlx5_0/1", MTU: 4096}, {Name: "eth0"}}) {
		t.Fatal(got)
	}
	sys.dropGID(portDir(0), 3)
	if !w.want().NICs[0].Unusable {
		t.Error("it is usable with no GID")
	}
	w.want("gid/rail0")

	sys.set("class/net/rail0", "carrier", "0")
	w.want()
	sys.set("class/net/rail0", "carrier", "1")
	w.want()
	sys.gids(portDir(0), 4, "rail0", first(w.nics[0]))
	if w.want().NICs[0].Unusable {
		t.Error("it is unusable with a GID")
	}

	sys.dropGID(portDir(0), 5)
	sys.gids(portDir(0), 200, "rail0", first(w.nics[0]))
	w.want()
	w.nics[0].Addresses = append(w.nics[0].Addresses, netip.MustParsePrefix("fd00::2/64"))
	w.want()
	if health := w.want("gid/rail0"); health.NICs[0].Unusable || !strings.Contains(health.Ailments[0].Text, "for fd00::2 on mlx5_0/1") {
		t.Errorf("with one of two GIDs: %+v", health)
	}
	sys.set(portDir(0), "state", "1: DOWN")
	if !w.look().NICs[0].Unusable {
		t.Error("it is usable with its port down")
	}
}

func TestTheRDMAMTUIsToldAndNotJudged(t *testing.T) {
	sys := newTree(t)
	w := watch{TB: t, nics: []models.NIC{sys.card(0), sys.card(1)}}
	for mtu, want := range map[string]int{"4200": 4096, "1500": 1024} {
		sys.set("class/net/rail1", "mtu", mtu)
		if got := w.want().NICs[1].MTU; got != want {
			t.Errorf("an MTU of %s gives %d", mtu, got)
		}
	}
}

func TestPCIe(t *testing.T) {
	gen4 := func(t tree) {
		t.set(cardDir(0), "current_link_speed", "16.0 GT/s PCIe")
		t.set(slotDir(0), "max_link_speed", "16.0 GT/s PCIe")
	}
	narrow := func(t tree) { t.set(cardDir(0), "current_link_width", "8") }
	for name, c := range map[string]struct {
		change func(tree)
		want   string
	}{
		"narrow":                     {narrow, "32 GT/s x8, and the card can do 32 GT/s x16; reseat"},
		"an old slot":                {gen4, "move it"},
		"narrow in an old slot":      {func(t tree) { gen4(t); narrow(t) }, "reseat"},
		"narrow in an unknown slot":  {func(t tree) { narrow(t); t.remove(slotDir(0) + "/max_link_speed") }, "reseat"},
		"an old slot that is enough": {func(t tree) { gen4(t); t.set("class/net/rail0", "speed", "200000") }, ""},
		"down":                       {func(t tree) { narrow(t); t.set("class/net/rail0", "carrier", "0") }, ""},
		"a guest's virtual function": {func(t tree) { t.set(cardDir(0), "current_link_speed", "Unknown", "current_link_width", "0") }, ""},
		"a host's virtual function": {func(t tree) {
			t.card(1)
			t.set(cardDir(1), "current_link_width", "4")
			t.link(cardDir(0)+"/physfn", cardDir(1))
		}, "lspci -vv -s 0000:01:00.0"},
	} {
		t.Run(name, func(t *testing.T) {
			sys := newTree(t)
			w := watch{TB: t, nics: []models.NIC{sys.card(0)}}
			if c.change(sys); c.want == "" {
				w.want()
			} else if text := w.want("pcie/rail0").Ailments[0].Text; !strings.Contains(text, c.want) {
				t.Error(text)
			}
		})
	}
}

func TestCountersNeverJump(t *testing.T) {
	for name, c := range map[string]struct {
		readings string
		want     uint64
	}{
		"from the first look":  {"1000 1003 1010", 10},
		"from zero":            {"0 3", 3},
		"unreadable at first":  {"? 1000 1002", 2},
		"unreadable for a bit": {"1000 ? ? 1002", 2},
		"zero for a bit":       {"1000 0 1002", 2},
		"reset":                {"1000 1001 5 7", 3},
		"reset to zero":        {"1000 0 5 7", 2},
	} {
		t.Run(name, func(t *testing.T) {
			sys := newTree(t)
			w := watch{TB: t, nics: []models.NIC{sys.card(0)}}
			var got models.RDMACounters
			for reading := range strings.FieldsSeq(c.readings) {
				for _, counter := range []string{"roce_adp_retrans", "packet_seq_err", "out_of_sequence", "np_cnp_sent", "rx_write_requests"} {
					sys.set(portDir(0)+"/hw_counters", counter, reading)
				}
				got = w.look().NICs[0].Counters
			}
			if want := (models.RDMACounters{Retransmits: c.want, SequenceErrors: 2 * c.want, CongestionNotices: c.want}); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestFlap(t *testing.T) {
	sys := newTree(t)
	w := watch{TB: t, nics: []models.NIC{sys.netdev("eth0", 0)}}
	falls := 7
	fall := func(after time.Duration) {
		falls++
		w.pass(after)
		sys.set("class/net/eth0", "carrier_down_count", fmt.Sprint(falls))
	}
	w.want()
	for range 3 {
		fall(11 * time.Minute)
		w.want()
	}
	fall(time.Minute)
	w.want()
	fall(time.Minute)
	w.want("nic-flap/eth0")
	w.pass(110 * time.Second)
	w.want("nic-flap/eth0")
	w.pass(20 * time.Second)
	w.want()

	// It falls again, loses its address and stays down for longer than the quiet time.
	listed := w.nics
	fall(0)
	w.nics = nil
	sys.set("class/net/eth0", "carrier", "0")
	w.want("nic-flap/eth0")
	w.pass(5 * time.Minute)
	w.want("nic-flap/eth0")
	w.nics = listed
	sys.set("class/net/eth0", "carrier", "1")
	w.want("nic-flap/eth0")
	w.pass(3 * time.Minute)
	w.want()
}

func TestAFallCountsOnceHoweverManyCountersSeeIt(t *testing.T) {
	sys := newTree(t)
	sys.card(0)
	sys.set(portDir(0), "counters/link_downed", "0")
	w := watch{TB: t, nics: []models.NIC{sys.netdev("bond0", 1, "rail0")}}
	sys.gids(portDir(0), 4, "bond0", first(w.nics[0]))
	w.want()
	sys.set(portDir(0), "counters/link_downed", "2")
	w.want()
	sys.set("class/net/rail0", "carrier_down_count", "9")
	w.want()
	sys.set("class/net/rail0", "carrier_down_count", "10")
	w.want("nic-flap/bond0")
}

func TestMemoryIsBounded(t *testing.T) {
	sys := newTree(t)
	w := watch{TB: t, nics: []models.NIC{sys.netdev("eth0", 0), {}}}
	for i := range 2 * maxAbsent {
		w.nics[1].Name = fmt.Sprint("veth", i)
		sys.set("class/net/eth0", "carrier_down_count", fmt.Sprint(uint64(i)<<40))
		w.look()
	}
	if len(w.Watcher.nics) > maxAbsent+2 || len(w.Watcher.nics["eth0"].falls.times) > keptFalls {
		t.Errorf("it keeps %d NICs, and %d falls", len(w.Watcher.nics), len(w.Watcher.nics["eth0"].falls.times))
	}
}

func TestTheLongestTextsKeepTheirCommands(t *testing.T) {
	f := Facts{
		NIC: models.NIC{Name: "enp216s0f1np1.7"}, Up: true, Port: &Port{Device: "rocep216s0f1", Number: 1},
		NoGID: []netip.Prefix{netip.MustParsePrefix("fd00:1111:2222:3333:4444:5555:6666:7777/64")},
		PCIe:  []PCIeLink{{Address: "0000:d8:00.1", Now: PCIeRate{2.5, 16}, Card: PCIeRate{32, 16}}},
	}
	gid, _ := GIDFault(f)
	pcie, _ := PCIeFault(f)
	flap, _ := (&streak{count: 1000, times: make([]time.Time, 3)}).fault(f.Name, time.Time{})
	for _, fault := range []Fault{gid, pcie, flap} {
		if text := fault.ailment("", "").Text; fault.Fix == "" || !strings.HasSuffix(text, fault.Fix) {
			t.Error(text)
		}
	}
	if text := (Fault{Text: strings.Repeat("é\x1b", maxText)}).ailment("", "").Text; len(text) > maxText || strings.Contains(text, "\x1b") {
		t.Errorf("%q", text)
	}
}

func TestQuotedNamesSurviveAShell(t *testing.T) {
	for _, name := range []string{"rail0.7", "a'b", "a;b", "$HOME", "a*", ""} {
		if got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s. "+Quote(name)).Output(); err != nil || string(got) != name+"." {
			t.Errorf("%q came back as %q, %v", name, got, err)
		}
	}
}

// A look every 2 s may take 20 ms at most, to stay under 1% of a core.
func BenchmarkEightNICs(b *testing.B) {
	sys := newTree(b)
	w := watch{TB: b}
	for n := range 8 {
		w.nics = append(w.nics, sys.card(n))
		for slot := 4; slot < 255; slot++ {
			sys.set(portDir(n), fmt.Sprint("gid_attrs/ndevs/", slot), "")
		}
		for i := range 30 {
			sys.set(portDir(n), fmt.Sprint("hw_counters/other", i), "1")
		}
	}
	all := append(slices.Clone(w.nics), sys.netdev("eth0", 9))
	look := func(b *testing.B) {
		for b.Loop() {
			w.look()
		}
	}
	b.Run("Examine", look)
	b.Run("List", func(b *testing.B) {
		for b.Loop() {
			_, _ = ethernet()
			_, _ = new(Lister).pick(slices.Clone(all))
		}
	})
	for n := range 8 {
		sys.dropGID(portDir(n), 3)
	}
	b.Run("ExamineWithNoGIDs", look)
}
