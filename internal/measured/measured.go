// Package measured reads counts of loss along paths from a CSV file, as
// spreadsheets save it and people type it.
package measured

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const (
	maxBytes = 64 << 20
	maxRows  = 1_000_000
	// maxNodes is the number on one path.
	maxNodes = 64
	// maxProblems is the number of broken rows that are reported.
	maxProblems = 10
)

// Read returns a measurement for each row, or else what is wrong with the rows,
// each problem on a line that starts with the file's name and the line's number.
func Read(name string, r io.Reader) ([]models.Measurement, error) {
	limited := &io.LimitedReader{R: r, N: maxBytes + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return nil, err
	case limited.N == 0:
		return nil, fmt.Errorf("%s: larger than %d MiB; add up the rows of each path, or split the file", name, maxBytes>>20)
	}
	f := file{name: name}
	if err := f.open(lineEnds(string(text))); err != nil {
		return nil, err
	}
	return f.rows()
}

func lineEnds(text string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) }

// A file is being read, from below its header.
type file struct {
	name string
	header
	// headerLine counts from 1.
	headerLine int
	records    *csv.Reader
}

// problem takes a line's number below the header.
func (f *file) problem(line int, err error) error {
	return fmt.Errorf("%s: line %d: %w", f.name, f.headerLine+line, err)
}

func (f *file) rows() ([]models.Measurement, error) {
	var measurements []models.Measurement
	var problems []error
	for len(problems) < maxProblems {
		cells, err := f.records.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			problems = append(problems, f.problem(broken.StartLine, errors.New("a quotation mark is out of place; put a pair around a whole cell, or none")))
			continue
		} else if err != nil {
			return nil, err
		}
		if blank(cells) || f.repeats(cells) || f.totals(cells) {
			continue
		}
		line, _ := f.records.FieldPos(0)
		if len(measurements) == maxRows {
			return nil, f.problem(line, fmt.Errorf("more than %d rows; add up the rows of each path, or split the file", maxRows))
		}
		if m, err := f.measurement(cells); err != nil {
			problems = append(problems, f.problem(line, err))
		} else {
			measurements = append(measurements, m)
		}
	}
	switch {
	case len(problems) == maxProblems:
		return nil, errors.Join(append(problems, fmt.Errorf("%s: stopped after %d broken rows", f.name, maxProblems))...)
	case len(problems) > 0:
		return nil, errors.Join(problems...)
	case len(measurements) == 0:
		return nil, f.problem(0, errors.New("no rows follow the header; add one for each path, such as: leaf1 spine1 leaf2,1000,3"))
	}
	return measurements, nil
}

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }

func (h header) measurement(cells []string) (m models.Measurement, err error) {
	switch {
	case len(cells) <= max(h.path, h.sent, h.lost):
		return m, fmt.Errorf("%s where the header has %d; give the row a path, sent and lost with %q between them, or delete it", names.Count(len(cells), "cell", "cells"), h.width, h.separator)
	case len(cells) > h.width && !blank(cells[h.width:]):
		return m, fmt.Errorf("%d cells where the header has %d; write numbers as plain digits, and put spaces between a path's nodes", len(cells), h.width)
	}
	if m.Path, err = parsePath(cells[h.path]); err != nil {
		return m, fmt.Errorf("path: %w", err)
	}
	if m.Sent, err = parseCount(cells[h.sent]); err != nil {
		return m, fmt.Errorf("sent: %w", err)
	}
	if m.Lost, err = parseCount(cells[h.lost]); err != nil {
		return m, fmt.Errorf("lost: %w", err)
	}
	if m.Lost > m.Sent {
		return m, fmt.Errorf("lost (%d) is more than sent (%d); correct the counts, or check that the columns are not swapped", m.Lost, m.Sent)
	}
	return m, nil
}

func parsePath(cell string) ([]string, error) {
	var nodes []string
	for node := range strings.FieldsSeq(cell) {
		switch err := names.CheckNode(node); {
		case !utf8.ValidString(node) || strings.ContainsRune(node, utf8.RuneError):
			return nil, fmt.Errorf("%s is not UTF-8; save the file as CSV UTF-8", quoted(node))
		case err != nil:
			return nil, fmt.Errorf("%w; rename the node", err)
		case strings.HasPrefix(node, "#"):
			return nil, fmt.Errorf("%s looks like a comment; delete the row, or the #", quoted(node))
		case strings.Trim(node, "-=<>→|/") == "" || strings.ContainsAny(node, ",;"):
			return nil, fmt.Errorf("%s is not a node's name; put only spaces between nodes", quoted(node))
		case len(nodes) > 0 && node == nodes[len(nodes)-1]:
			return nil, fmt.Errorf("%s comes twice in a row; name it once", quoted(node))
		case len(nodes) == maxNodes:
			return nil, fmt.Errorf("more than %d nodes; give each path a row of its own", maxNodes)
		}
		nodes = append(nodes, node)
	}
	if len(nodes) < 2 {
		return nil, fmt.Errorf("%s crosses no link; name at least two nodes with spaces between them, or delete the row", quoted(cell))
	}
	return nodes, nil
}

// quoted shows as much of a cell as it takes to find it.
func quoted(cell string) string { return fmt.Sprintf("%.40q", cell) }
