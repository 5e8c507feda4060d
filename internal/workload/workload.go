// Package workload reads a job's flows from a CSV file with a header, or from bare lines of two ends.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/internal/sheet"
	"github.com/weft-sdn/weft/models"
)

const (
	// maxCellBytes has room for the longest names of a host and a NIC.
	maxCellBytes = 512

	shorten = "name hosts or prefixes in place of their flows, or split the file"
)

// zeroDecimals are what a table's library adds to the numbers of a column that has gaps.
// Three of them may be thousands.
var zeroDecimals = regexp.MustCompile(`[.,]00?$`)

// A Line is a transfer, and where in its file it is.
type Line struct {
	models.Transfer
	Number int
}

// Read returns the transfers, or else what is wrong, each problem on a line that starts
// with the file's name. Whether the hosts exist is for the controller to say.
func Read(name string, r io.Reader) ([]Line, error) {
	s, err := sheet.Open(name, r, shorten)
	if err != nil {
		return nil, err
	}
	h, err := findHeader(s)
	if err != nil {
		return nil, err
	}
	var lines []Line
	if err := s.Rows(h.Header, func(number int, cells []string) error {
		if comment(cells) || h.repeats(cells) || h.totals(cells) {
			return nil
		} else if len(lines) == models.MaxWorkload {
			return sheet.TooManyError(fmt.Sprintf("more than %d rows; %s", models.MaxWorkload, shorten))
		}
		picked, err := h.pick(cells)
		if err != nil {
			return err
		}
		transfer, err := picked.transfer()
		lines = append(lines, Line{Transfer: transfer, Number: number})
		return err
	}); err != nil {
		return nil, err
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s: it names no flows; add a line for each pair of ends, such as: gpu1:rail0,gpu2:rail0", name)
	}
	return lines, nil
}

// A row has the cell of each column, which is empty if the file lacks it.
type row [columns]string

func (h header) pick(cells []string) (r row, err error) {
	if h.Line == 0 {
		words := slices.DeleteFunc(strings.Fields(strings.Join(cells, " ")), func(word string) bool { return word == "->" || word == "→" })
		if len(words) != 2 {
			return r, fmt.Errorf("%s where two ends are expected; give a source and a destination, or start the file with a header such as %s",
				names.Count(len(words), "word", "words"), strings.Join(titles[:], ","))
		}
		return row{src: words[0], dst: words[1]}, nil
	}
	if len(cells) > h.Width() && !sheet.Blank(cells[h.Width():]) {
		return r, fmt.Errorf("%d cells where the header has %d; write ports as plain digits, and name every column", len(cells), h.Width())
	}
	for c, at := range h.at {
		if at >= 0 && at < len(cells) {
			r[c] = strings.TrimSpace(cells[at])
		}
	}
	return r, nil
}

func (r row) transfer() (t models.Transfer, err error) {
	if i := slices.IndexFunc(r[:], func(cell string) bool { return len(cell) > maxCellBytes }); i >= 0 {
		return t, fmt.Errorf("%s: %s has more than %d bytes; check the file's quotation marks", titles[i], sheet.Quoted(r[i]), maxCellBytes)
	}
	m := &t.Match
	if t.From, m.Src, m.SrcPort, err = r.end(src, srcPort); err != nil {
		return t, err
	}
	if t.To, m.Dst, m.DstPort, err = r.end(dst, dstPort); err != nil {
		return t, err
	}
	if m.Protocol, err = optional(r, protocol, models.ParseProtocol); err != nil {
		return t, err
	}
	if t == (models.Transfer{}) {
		return t, errors.New("it selects every flow; name an end, or leave the workload out")
	}
	return t, models.Filter{Match: *m}.Check()
}

func (r row) end(of, portOf column) (nic models.Port, prefix netip.Prefix, port uint16, err error) {
	e, err := parseEnd(r[of])
	if err != nil {
		return nic, prefix, 0, fmt.Errorf("%s: %w", titles[of], err)
	}
	if port, err = optional(r, portOf, names.ParsePortNumber); port != 0 && e.Port != 0 && port != e.Port {
		err = fmt.Errorf("%s has the port %d, and %s is %d; give one", titles[of], e.Port, titles[portOf], port)
	}
	nic.Node, nic.Name, _ = strings.Cut(e.Name, ":")
	return nic, e.Prefix, cmp.Or(port, e.Port), err
}

func parseEnd(cell string) (names.End, error) {
	switch {
	case cell == "":
		return names.End{}, errors.New("the cell is empty; give a host, host:nic, an address or a prefix")
	case strings.ContainsAny(cell, `,;|*"`):
		return names.End{}, fmt.Errorf("%s is not one host, host:nic, address or prefix; give each a row of its own", sheet.Quoted(cell))
	}
	e, err := names.ParseEnd(cell)
	return e, cmp.Or(sheet.CheckText(cell), err)
}

// optional returns zero for a cell that asks for nothing.
func optional[N uint8 | uint16](r row, c column, parse func(string) (N, error)) (N, error) {
	if slices.Contains([]string{"", "any", "*", "-"}, strings.ToLower(r[c])) {
		return 0, nil
	}
	n, err := parse(cmp.Or(zeroDecimals.ReplaceAllString(r[c], ""), r[c]))
	if err != nil {
		return 0, fmt.Errorf("%s: %w; write numbers as plain digits, or leave the cell empty for any", titles[c], err)
	}
	return n, nil
}
