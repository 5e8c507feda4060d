package names

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"gpu1":                "gpu1",
		"gpu[008-011]":        "gpu008 gpu009 gpu010 gpu011",
		"gpu[9-10,3],login":   "gpu9 gpu10 gpu3 login",
		"r[1-2]-n[01, 03].ib": "r1-n01.ib r1-n03.ib r2-n01.ib r2-n03.ib",
		" a,\nb\u00a0c,,":     "a b c",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, %v", list, got, err)
		}
	}
	for list, want := range map[string]string{
		"":                     "at least one",
		"gpu[1-4":              "brackets",
		"gpu1-4]":              "brackets",
		"gpu[4-1]":             "rising range",
		"gpu[a-c]":             "rising range",
		"gpu[]":                "rising range",
		"gpu[[1]]":             "rising range",
		"gpu1:nic1":            "colon",
		"gpu[0-4000000000]":    "more than 16384",
		"a[1-999][1-999][1-9]": "more than 16384",
	} {
		if _, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", list, err, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("gpu[001-004,9]-[1-2],login")
	f.Add("a\xff [")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := Expand(list)
		if err != nil {
			return
		}
		if again, err := Expand(strings.Join(hosts, ",")); err != nil || !slices.Equal(again, hosts) || len(hosts) > maxHosts {
			t.Errorf("%q gives %q, and that gives %q, %v", list, hosts, again, err)
		}
	})
}
