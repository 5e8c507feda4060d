package agentcli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weft-sdn/weft/internal/cli/command"
	"github.com/weft-sdn/weft/internal/mesh"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weft-agent": func() { os.Exit(command.Run(Root())) }})
}

func TestChecksInNamespaces(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "unshare", "-rnm", "sh", "-ec", "mount -t sysfs sysfs /sys; ip link add type veth; sysctl -w net.ipv4.ip_forward=1").CombinedOutput(); err != nil {
		t.Skipf("needs user namespaces, iproute2 and sysctl: %v: %s", err, out)
	}
	host, err := filepath.Abs("testdata/host.sh")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		env.Setenv("HOST", host)
		return nil
	}})
}

func TestExitStatuses(t *testing.T) {
	for verdict, want := range map[mesh.Kind][2]status{mesh.Healthy: {0, 0}, mesh.Host: {1, 1}, mesh.NIC: {1, 1}, mesh.Unknown: {2, 0}, mesh.Network: {3, 0}} {
		if got := [2]status{statusOf(verdict, false), statusOf(verdict, true)}; got != want {
			t.Errorf("%s: got %v without and with --host-only, want %v", verdict, got, want)
		}
	}
}

func TestMeshSaysWhatItsTimesAre(t *testing.T) {
	stamped := mesh.Pair{From: "a\x1b", To: "b", Whole: 9 * time.Microsecond, Wire: 2 * time.Microsecond, Host: 7 * time.Microsecond}
	plain := mesh.Pair{From: "b", To: "a\x1b", Whole: 5 * time.Microsecond}
	for _, c := range []struct {
		pairs       []mesh.Pair
		wire, whole bool
	}{{[]mesh.Pair{stamped}, true, false}, {[]mesh.Pair{plain}, false, true}, {[]mesh.Pair{stamped, plain}, true, true}} {
		var out bytes.Buffer
		writeMesh(&out, mesh.Result{Probed: []string{"a\x1b", "b"}, Pairs: c.pairs})
		has := func(text string) bool { return strings.Contains(out.String(), text) }
		if has("time on the wire") != c.wire || has("7.0") != c.wire || has("without timestamps") != c.whole || has("5.0") != c.whole || has("\x1b") {
			t.Error(out.String())
		}
	}
}

func FuzzPercentage(f *testing.F) {
	for _, text := range []string{"0.1%", "0", "0.1", "100%", "NaN%", "-1%", "%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p percentage
		if p.Set(text) == nil && (!(p >= 0 && p < 1) || p > 0 && !strings.HasSuffix(text, "%")) {
			t.Errorf("%q gave %v", text, float64(p))
		}
	})
}
