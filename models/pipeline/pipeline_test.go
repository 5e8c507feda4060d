package pipeline

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// `make p4` records the digests of the sources together with those of what it
// made of them, so an edit to either side shows without running p4c.
func TestCompiledFormMatchesSource(t *testing.T) {
	files, err := filepath.Glob("p4/*.p4")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, name := range append(files, "weft.json", "weft.p4info.txt") {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, fmt.Sprintf("%x  %s", sha256.Sum256(data), name))
	}
	recorded, err := os.ReadFile("weft.sha256")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Split(strings.TrimSpace(string(recorded)), "\n")
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("%s changed since the program was compiled; run `make p4`", strings.Fields(line)[1])
		}
	}
	if len(got) != len(want) {
		t.Errorf("weft.sha256 lists %d files, but there are %d; run `make p4`", len(got), len(want))
	}
}

func TestConfigIsComplete(t *testing.T) {
	config, err := Config()
	if err != nil {
		t.Fatal(err)
	}
	if len(config.GetP4Info().GetTables()) == 0 || len(config.GetP4DeviceConfig()) == 0 || config.GetCookie().GetCookie() == 0 {
		t.Errorf("config lacks tables, a device config or a cookie: %v", config.GetCookie())
	}
}
