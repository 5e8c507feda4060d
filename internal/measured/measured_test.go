package measured

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const head = "path,sent,lost\n"

func read(text string) ([]models.Measurement, error) { return Read("f.csv", strings.NewReader(text)) }

func TestReadsWhatSpreadsheetsSave(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("path\tsent\tlost\r\na b zü\t12000\t3\r\n")
	if err != nil {
		t.Fatal(err)
	}
	want := []models.Measurement{{Path: []string{"a", "b", "zü"}, Sent: 12000, Lost: 3}}
	for _, text := range []string{
		head + "a b zü,12000,3",
		"\ufeffPath;SENT;Lost\r\na b zü;12000;3\r\n",
		"path,sent,lost\ra b zü,12000,3\r",
		"sep=;\nLoss on \"B\", by path;;\n;;\n\nlost;note;sent;path;;\n3;\"x;\ny\";12 000,00;a b zü;;\n;;\n",
		"\"path\", \"sent\", \"lost\"\n \" a  b\u00a0zü \", 1.2E+04 , 3.0\n",
		"\tpath\tsent\tlost\n\ta b zü\t12000\t3\n",
		head + "a b zü,12000,3\nGrand Total,12000,3\n\ufeff" + head,
		utf16,
	} {
		if got, err := read(text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "f.csv: no header",
		"a b,1,0\n":                              "f.csv: no header",
		"title\npath;sent;drops\n":               `line 2: the header has no column "lost"`,
		"path,sent,lost,Lost\n":                  `line 1: two columns are named "lost"`,
		head:                                     "line 1: no rows",
		"title\r\n\r\n" + head + "\r\na b,1,2":   "line 5: lost (2) is more than sent (1)",
		head + "a b,1\n":                         "line 2: 2 cells",
		"path,sent,lost,\na b,1,000,0\n":         "line 2: 4 cells",
		head + "a b,1,0\n\"a b,1,0\na c,1,0\n":   "line 3: a quotation mark",
		head + "a b,1.234,0\n":                   `line 2: sent: "1.234" is ambiguous; write 1234`,
		head + "a b,1,\n":                        "line 2: lost: the cell is empty",
		head + "a,1,0\n":                         "crosses no link",
		head + "a a,1,0\n":                       "twice in a row",
		head + "a -> b,1,0\n":                    "only spaces",
		head + "\"a, b\",1,0\n":                  "only spaces",
		head + "#a b,1,0\n":                      "comment",
		head + "a z\xfc,1,0\n":                   "CSV UTF-8",
		head + "a \x1b[2J,1,0\n":                 `"\x1b[2J" holds`,
		head + strings.Repeat("a", 254) + " b,,": "the most is 253",
		head + strings.Repeat("a b ", 33) + ",,": "more than 64 nodes",
		head + strings.Repeat("a b,1,2\n", 20):   "stopped after 10",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(b []byte) (int, error) { return len(b), nil }

func TestLimits(t *testing.T) {
	for want, r := range map[string]io.Reader{
		"larger than 64 MiB":     endless{},
		"more than 1000000 rows": strings.NewReader(head + strings.Repeat("a b,1,0\n", maxRows+1)),
	} {
		if _, err := Read("f.csv", r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCounts(t *testing.T) {
	for cell, want := range map[string]uint64{
		"+7": 7, "7.00": 7, "0.000": 0, "1e15": 1e15, "1,5E+06": 15e5, "1,234.00": 1234, "1.234,0": 1234, "1'234": 1234, "12,34,567": 1234567,
	} {
		if got, err := parseCount(cell); err != nil || got != want {
			t.Errorf("%q: got %d, %v", cell, got, err)
		}
	}
	for _, cell := range []string{"1,000", "1.000", "1.5", "-1", "2%", "NaN", "0x10", "1/1", "1e20", "1e999999999", "12 34", "1,23,4", "1.234,567.8"} {
		if got, err := parseCount(cell); err == nil {
			t.Errorf("%q: got %d", cell, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		n, mark := rapid.Uint64Min(1e6).Draw(t, "n"), rapid.SampledFrom([]string{"", ",", ".", " ", "\u202f", "’"}).Draw(t, "mark")
		cell := strconv.FormatUint(n, 10)
		for at := len(cell) - 3; at > 0; at -= 3 {
			cell = cell[:at] + mark + cell[at:]
		}
		if got, err := parseCount(cell); err != nil || got != n {
			t.Errorf("%q: got %d, %v", cell, got, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(head + "a b c,1000,3\n")
	f.Add("\ufefftitle\r\nLost;Path;Sent\r\n1e1;\"a b\";1.000.000\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		measurements, err := read(text)
		if err != nil {
			return
		}
		var plain strings.Builder
		for _, m := range measurements {
			path := strings.Join(m.Path, " ")
			if m.Lost > m.Sent || len(m.Path) < 2 || names.Printable(path) != path {
				t.Fatalf("accepted %+v", m)
			}
			fmt.Fprintf(&plain, "\"%s\",%d,%d\n", strings.ReplaceAll(path, `"`, `""`), m.Sent, m.Lost)
		}
		if again, err := read(head + plain.String()); err != nil || !cmp.Equal(again, measurements) {
			t.Fatalf("written plainly, %v reads as %v, %v", measurements, again, err)
		}
	})
}
