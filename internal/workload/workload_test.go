package workload

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weft-sdn/weft/models"
)

func read(text string) string {
	lines, err := Read("w.csv", strings.NewReader(text))
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, l := range lines {
		all = append(all, fmt.Sprintf("%d %s/%s %s/%s %s", l.Number, l.From.Node, l.From.Name, l.To.Node, l.To.Name, l.Match))
	}
	return strings.Join(all, "; ")
}

const tuple = "/ / udp 10.1.0.2 port 49152 -> 10.2.0.2 port 4791"

var accepted = map[string]string{
	"gpu1 gpu2:rail0:1\n\n# the way back, slower\n gpu2\t ->  gpu1":                               "1 gpu1/ gpu2/rail0:1 any -> any; 4 gpu2/ gpu1/ any -> any",
	"# one, two\ngpu1;10.2.0.0/16;\n[fd00::1]:7;fd00::2":                                          "2 gpu1/ / any -> 10.2.0.0/16; 3 / / fd00::1 port 7 -> fd00::2",
	"# from gpu1 to gpu2\ngpu1,gpu2":                                                              "2 gpu1/ gpu2/ any -> any",
	"Flows from gpu1 to gpu2\nsrc,dst\ngpu1,gpu2":                                                 "3 gpu1/ gpu2/ any -> any",
	"src,dst,protocol,src_port,dst_port\n10.1.0.2,10.2.0.2,udp,49152,4791":                        "2 " + tuple,
	"Job 7\r\rDest Port;Proto;Source IP;Destination Address\r4791,0;17.0;10.1.0.2:49152;10.2.0.2": "4 " + tuple,
	"# saddr  daddr  sport dport proto\n10.1.0.2  10.2.0.2 49152 4791 UDP ":                       "2 " + tuple,
	"from\tnote\tto\tdport\ngpu1\t\tany\t4791\ngpu1\tx\tgpu2\t*\ngpu2\t\tgpu1":                    "2 gpu1/ / any -> any port 4791; 3 gpu1/ gpu2/ any -> any; 4 gpu2/ gpu1/ any -> any",
	"src,dst,bytes\nsum,b,1\nTotal,,1\n\ufeffsrc,dst,bytes\n\"c\",d,2":                            "2 sum/ b/ any -> any; 5 c/ d/ any -> any",
}

func TestFilesAsPeopleAndProgramsWriteThem(t *testing.T) {
	for text, want := range accepted {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		for _, saved := range []string{text, "\ufeff" + text + "\n", wide} {
			if got := read(saved); got != want {
				t.Errorf("%q\ngot  %s\nwant %s", saved, got, want)
			}
		}
	}
}

func TestWhatIsWrongIsNamedByItsLine(t *testing.T) {
	const head = "src,dst,protocol,src_port,dst_port\n"
	for text, want := range map[string]string{
		"":                              "w.csv: it names no flows",
		head:                            "w.csv: it names no flows",
		"a b\nc\na b udp":               "w.csv: line 2: 1 word where two ends are expected; give a source and a destination, or start the file with a header such as " + head + "w.csv: line 3: 3 words",
		"src,dst,port\na,b,1":           `line 1: the column "port" is not known`,
		"src,dst,source_ip\na,b,c":      `line 1: the columns "src" and "source_ip" both give src`,
		"src,peer\na,b":                 `line 1: the header names only one end`,
		head + "a,,udp":                 "line 2: dst: the cell is empty",
		head + "10.1.0.256,b":           `line 2: src: "10.1.0.256" is not an address`,
		head + "10.1.0.1/24,b":          "line 2: 10.1.0.1/24 has bits set beyond its length",
		head + "10.1.0.1,fd00::1":       "different address families",
		head + "a:,b":                   `"a:" is neither an address nor a NIC`,
		head + "gpu*,b":                 `"gpu*" is not one host`,
		head + "caf\xe9,b":              "is not UTF-8",
		head + "a\x1b[2J,b":             `"a\x1b[2J" is neither`,
		head + "any,any":                "selects every flow",
		head + "a,b,roce":               `line 2: protocol: "roce" is not tcp`,
		head + "a,b,icmp,1":             "only TCP and UDP have ports",
		head + "a,b,udp,0":              `src_port: "0" is not a number from 1 to 65535`,
		head + "a,b,udp,1,22.000":       `dst_port: "22.000" is not a number`,
		head + "a,b,udp,1,4,791":        "6 cells where the header has 5",
		head + "10.1.0.1:1,b,udp,2":     "src has the port 1, and src_port is 2",
		head + "a,\"b":                  "line 2: a quotation mark is out of place",
		"a " + strings.Repeat("b", 600): "has more than 512 bytes",

		strings.Repeat("a b\n", models.MaxWorkload+1): "w.csv: line 20001: more than 20000 rows",
	} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("%.80q\ngot  %.300s\nwant %s", text, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines, err := Read("w.csv", strings.NewReader(text))
		for problem := range strings.Lines(fmt.Sprint(err)) {
			if err != nil && !strings.HasPrefix(problem, "w.csv: ") {
				t.Errorf("%q does not name the file", problem)
			}
		}
		if (err == nil) == (len(lines) == 0) {
			t.Errorf("got %d lines and %v", len(lines), err)
		}
		for i, l := range lines {
			twice := l.From.Node != "" && l.Match.Src.IsValid() || l.To.Node != "" && l.Match.Dst.IsValid()
			if twice || l.Transfer == (models.Transfer{}) || (models.Filter{Match: l.Match}).Check() != nil || i > 0 && l.Number <= lines[i-1].Number {
				t.Errorf("accepted %+v", l)
			}
		}
	})
}
