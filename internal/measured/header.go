package measured

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
)

const (
	separators = ",;\t|"

	// The header is one of so many first lines, and no longer than this.
	maxTitleLines, maxHeaderBytes = 100, 64 << 10
)

// A header says where in a row the three cells are.
type header struct {
	path, sent, lost int
	// width counts the columns up to the last that has a name.
	width     int
	separator rune
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	// Trimming would take the tab after an empty cell for a space.
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

func title(cell string) string { return strings.ToLower(strings.TrimSpace(cell)) }

// open finds the first line that names all three columns. That line also shows the
// separator, and whatever stands above it is a title.
func (f *file) open(text string) error {
	columns := []string{"path", "sent", "lost"}
	complaint := fmt.Errorf("%s: no header; start the file with the line path,sent,lost and save it as CSV UTF-8", f.name)
	for fewest := len(columns) - 1; f.headerLine < maxTitleLines && text != ""; {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		f.headerLine++
		for _, separator := range separators {
			cells, err := newReader(line[:min(len(line), maxHeaderBytes)], separator).Read()
			if err != nil {
				continue
			}
			for i, cell := range cells {
				cells[i] = title(cell)
			}
			missing := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return slices.Contains(cells, column) })
			if len(missing) == 0 {
				f.records = newReader(text, separator)
				return f.place(cells, separator)
			}
			if len(missing) < fewest {
				fewest, complaint = len(missing), f.problem(0, fmt.Errorf("the header has no column %q; name the columns path, sent and lost", missing[0]))
			}
		}
	}
	return complaint
}

func (f *file) place(titles []string, separator rune) error {
	f.header = header{path: slices.Index(titles, "path"), sent: slices.Index(titles, "sent"), lost: slices.Index(titles, "lost"), separator: separator}
	for i, title := range titles {
		if first := slices.Index(titles, title); first < i && slices.Contains([]int{f.path, f.sent, f.lost}, first) {
			return f.problem(0, fmt.Errorf("two columns are named %q; rename or delete one", title))
		}
		if title != "" {
			f.width = i + 1
		}
	}
	return nil
}

// repeats reports whether a row is the header again, as in files put end to end.
func (h header) repeats(cells []string) bool {
	is := func(column int, name string) bool {
		return column < len(cells) && title(strings.TrimPrefix(cells[column], "\ufeff")) == name
	}
	return is(h.path, "path") && is(h.sent, "sent") && is(h.lost, "lost")
}

// totals reports whether a row is a sum of the others, as spreadsheets label it.
func (h header) totals(cells []string) bool {
	return h.path < len(cells) && slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.TrimSuffix(strings.Join(strings.Fields(title(cells[h.path])), " "), ":"))
}
