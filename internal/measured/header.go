package measured

import (
	"fmt"
	"slices"

	"github.com/weft-sdn/weft/internal/sheet"
)

// A header says where in a row the three cells are.
type header struct {
	sheet.Header
	path, sent, lost int
}

// findHeader takes the first line that names all three columns.
func findHeader(name string, s sheet.Sheet) (header, error) {
	columns := []string{"path", "sent", "lost"}
	complaint := fmt.Errorf("%s: no header; start the file with the line path,sent,lost and save it as CSV UTF-8", name)
	fewest := len(columns) - 1
	for h := range s.Headers(sheet.Separators) {
		missing := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return slices.Contains(h.Titles, column) })
		if len(missing) == 0 {
			for i, title := range h.Titles {
				if slices.Contains(columns, title) && slices.Index(h.Titles, title) < i {
					return header{}, s.Problem(h.Line, fmt.Errorf("two columns are named %q; rename or delete one", title))
				}
			}
			return header{Header: h, path: slices.Index(h.Titles, "path"), sent: slices.Index(h.Titles, "sent"), lost: slices.Index(h.Titles, "lost")}, nil
		}
		if len(missing) < fewest {
			fewest, complaint = len(missing), s.Problem(h.Line, fmt.Errorf("the header has no column %q; name the columns path, sent and lost", missing[0]))
		}
	}
	return header{}, complaint
}

// repeats reports whether a row is the header again, as in files put end to end.
func (h header) repeats(cells []string) bool {
	is := func(column int, name string) bool { return column < len(cells) && sheet.Title(cells[column]) == name }
	return is(h.path, "path") && is(h.sent, "sent") && is(h.lost, "lost")
}

func (h header) totals(cells []string) bool { return h.path < len(cells) && sheet.Total(cells[h.path]) }
