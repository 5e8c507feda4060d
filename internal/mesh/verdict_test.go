package mesh

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const maxLoss = 0.001

// surveyed gives each lane 100 probes, of which it loses some.
func surveyed(nics int, lost func(Lane) int) Survey {
	s := Plan(rails(nics), nil, Defaults())
	for i, l := range s.Lanes {
		s.Lanes[i].Lost, s.Lanes[i].Arrived = lost(l), 100-lost(l)
	}
	return s
}

func losing(n int, test func(Lane) bool) func(Lane) int {
	return func(l Lane) int { return int(when(test(l), float64(n))) }
}

func clean(Lane) int         { return 0 }
func fromRail1(l Lane) bool  { return l.From == "rail1" }
func everyOther(l Lane) bool { return l.Src.Port()%2 == 0 }

func TestJudge(t *testing.T) {
	changed := func(s Survey, change func(*Survey)) Survey {
		change(&s)
		return s
	}
	obstacle := func(s *Survey) { s.Obstacles = []Fault{{"rail1", "it filters"}} }
	for name, c := range map[string]struct {
		survey Survey
		want   Kind
		says   string
	}{
		"clean":               {surveyed(3, clean), Healthy, "0 of 9600"},
		"one NIC only":        {surveyed(1, clean), Unknown, "needs two NICs"},
		"two NICs":            {surveyed(2, losing(20, fromRail1)), Unknown, "either looks the same"},
		"two NICs, some ways": {surveyed(2, losing(20, everyOther)), Network, "on UDP 10.0.0.2:9902 to 10.1.0.2:9900"},
		"a NIC":               {surveyed(3, losing(20, fromRail1)), NIC, "its cable and its leaf look the same"},
		"one 5-tuple":         {changed(surveyed(8, clean), func(s *Survey) { s.Lanes[0].Lost, s.Lanes[0].Arrived = 100, 0 }), Network, "rail0 to rail1 lost 100 of 100"},
		"everything":          {surveyed(4, func(Lane) int { return 100 }), Network, "firewall"},
		"no probes":           {Plan(rails(3), nil, Defaults()), Unknown, "only 0 probes"},
		"unsent":              {changed(surveyed(3, clean), func(s *Survey) { s.Lanes[0].Unsent, s.Lanes[0].Cause = 9, "no route" }), Host, "9 probes never left rail0 (no route)"},
		"a stray unsent":      {changed(surveyed(3, clean), func(s *Survey) { s.Lanes[0].Unsent = 2 }), Healthy, ""},
		"bypassed":            {changed(surveyed(3, clean), func(s *Survey) { s.Lanes[0].Bypassed = 9 }), Host, "without crossing"},
		"the only NIC's down": {Survey{Faults: []Fault{{"rail0", "it is down"}}}, Host, "it is down"},
		"an obstacle":         {changed(surveyed(3, func(Lane) int { return 100 }), obstacle), Host, "it filters"},
		"a harmless obstacle": {changed(surveyed(3, losing(20, everyOther)), obstacle), Network, ""},
	} {
		if v := Judge(c.survey, maxLoss); v.Kind != c.want || !strings.Contains(strings.Join(v.Reasons, "\n"), c.says) {
			t.Errorf("%s: got %s %q, want %s saying %q", name, v.Kind, v.Reasons, c.want, c.says)
		}
	}
}

func TestStraysFailNoNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := surveyed(rapid.IntRange(2, 8).Draw(t, "NICs"), clean)
		for range strays {
			s.Lanes[rapid.IntRange(0, len(s.Lanes)-1).Draw(t, "lane")].Lost++
		}
		if v := Judge(s, rapid.Float64Range(0, 0.01).Draw(t, "max loss")); v.Kind != Healthy {
			t.Fatal(v)
		}
	})
}

func TestLossOnAllOfANICsLanesIsItsAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nics := rails(rapid.IntRange(3, 6).Draw(t, "NICs"))
		bad, ways := rapid.SampledFrom(nics).Draw(t, "bad").Name, rapid.IntRange(1, 3).Draw(t, "ways")
		s := surveyed(len(nics), losing(rapid.IntRange(4, 100).Draw(t, "lost"), func(l Lane) bool { return ways&1 != 0 && l.From == bad || ways&2 != 0 && l.To == bad }))
		if v := Judge(s, maxLoss); v.Kind != NIC || !slices.Equal(v.NICs, []string{bad}) {
			t.Fatal(v)
		}
	})
}

func TestLossThatSparesHalfOfTheSourcePortsBlamesNoNIC(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		most := map[string]int{}
		s := surveyed(rapid.IntRange(2, 5).Draw(t, "NICs"), clean)
		for _, nic := range s.NICs {
			most[nic] = rapid.IntRange(0, 100).Draw(t, nic)
		}
		s = surveyed(len(s.NICs), func(l Lane) int { return losing(max(most[l.From], most[l.To]/2), everyOther)(l) })
		if v := Judge(s, maxLoss); v.Kind == NIC || v.Kind == Host {
			t.Fatal(v)
		}
	})
}

func TestAnySurveyHasAVerdictThatIgnoresTheOrderOfLanes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Defaults()
		o.LanesPerPair = rapid.IntRange(1, 4).Draw(t, "lanes")
		s := Plan(rails(rapid.IntRange(0, 4).Draw(t, "NICs")), nil, o)
		for i := range s.Lanes {
			s.Lanes[i].Arrived, s.Lanes[i].Lost = rapid.IntRange(0, 1e6).Draw(t, "arrived"), rapid.IntRange(0, 1e3).Draw(t, "lost")
		}
		v := Judge(s, maxLoss)
		slices.Reverse(s.Lanes)
		if other := Judge(s, maxLoss); len(v.Reasons) == 0 || strings.Contains(v.Reasons[0], "NaN") || v.Kind != other.Kind || (v.Kind == NIC) != (len(v.NICs) > 0) {
			t.Fatal(v, other)
		}
	})
}

func TestOnlySuspectsGetMoreProbes(t *testing.T) {
	s := surveyed(8, losing(1, func(l Lane) bool { return fromRail1(l) && l.Src.Port()%4 == 0 }))
	var rounds [][]int
	v, err := Settle(&s, maxLoss, func(lanes []int) error {
		rounds = append(rounds, lanes)
		return nil
	})
	if err != nil || v.Kind != Unknown || len(rounds) != MaxRounds || len(rounds[0]) != len(s.Lanes) ||
		len(rounds[1]) != 7*16 || slices.ContainsFunc(rounds[1], func(i int) bool { return !fromRail1(s.Lanes[i]) }) {
		t.Errorf("%s after %d rounds, %v", v.Kind, len(rounds), err)
	}
}

func TestSummarise(t *testing.T) {
	nics := rails(4)
	nics[3].Addresses = []netip.Prefix{netip.MustParsePrefix("fd00::2/64")}
	s := Plan(nics, []string{"rail0", "rail1"}, Defaults())
	for i, l := range s.Lanes {
		wire := time.Duration(10+when(fromRail1(l), 490)) * time.Microsecond
		for range 2 * maxSamples {
			s.Lanes[i].Time(wire+time.Millisecond, wire)
		}
	}
	r := Summarise(s, Verdict{}, Defaults())
	want := Pair{From: "rail0", To: "rail1", RoCE: true, Lanes: 16, Whole: 1010 * time.Microsecond, Wire: 10 * time.Microsecond, Host: time.Millisecond}
	if len(r.Pairs) != 6 || r.Pairs[0] != want || r.Pairs[1].RoCE || len(s.Lanes[0].whole) != maxSamples {
		t.Errorf("%+v", r.Pairs)
	}
	if len(r.Notes) != 4 || !strings.HasPrefix(r.Notes[0], "rail0 and rail3 share no") || !strings.HasPrefix(r.Notes[3], "probes from rail1 take 500µs") {
		t.Errorf("%q", r.Notes)
	}
}

func TestOptionsHaveLimits(t *testing.T) {
	if err := Defaults().Check(); err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Options){
		"--duration":       func(o *Options) { o.Duration = 0 },
		"--lanes-per-pair": func(o *Options) { o.LanesPerPair = 49 },
		"--rate":           func(o *Options) { o.Rate = 20001 },
		"--dscp":           func(o *Options) { o.DSCP = 64 },
		"--port must":      func(o *Options) { o.Port = 65520 },
		"--port 4780":      func(o *Options) { o.Port = 4780 },
		"--timeout":        func(o *Options) { o.Timeout = time.Hour },
		"--max-loss":       func(o *Options) { o.MaxLoss = math.NaN() },
	} {
		o := Defaults()
		change(&o)
		if err := o.Check(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestPercent(t *testing.T) {
	for share, want := range map[float64]string{0: "0%", 0.0000123: "0.0012%", 0.001: "0.1%", 0.246: "25%", 0.9999: "99%", 1: "100%"} {
		if got := Percent(share); got != want {
			t.Errorf("%v is %s, want %s", share, got, want)
		}
	}
}
