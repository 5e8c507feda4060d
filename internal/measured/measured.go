// Package measured reads counts of loss along paths from a CSV file, as
// spreadsheets save it and people type it.
package measured

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/internal/sheet"
	"github.com/weft-sdn/weft/models"
)

const (
	maxRows = 1_000_000
	// maxNodes is the number on one path.
	maxNodes = 64

	shorten = "add up the rows of each path, or split the file"
)

// Read returns a measurement for each row, or else what is wrong with the rows,
// each problem on a line that starts with the file's name and the line's number.
func Read(name string, r io.Reader) ([]models.Measurement, error) {
	s, err := sheet.Open(name, r, shorten)
	if err != nil {
		return nil, err
	}
	h, err := findHeader(name, s)
	if err != nil {
		return nil, err
	}
	var measurements []models.Measurement
	if err := s.Rows(h.Header, func(_ int, cells []string) error {
		if h.repeats(cells) || h.totals(cells) {
			return nil
		} else if len(measurements) == maxRows {
			return sheet.TooManyError(fmt.Sprintf("more than %d rows; %s", maxRows, shorten))
		}
		m, err := h.measurement(cells)
		measurements = append(measurements, m)
		return err
	}); err != nil {
		return nil, err
	}
	if len(measurements) == 0 {
		return nil, s.Problem(h.Line, errors.New("no rows follow the header; add one for each path, such as: leaf1 spine1 leaf2,1000,3"))
	}
	return measurements, nil
}

func (h header) measurement(cells []string) (m models.Measurement, err error) {
	switch {
	case len(cells) <= max(h.path, h.sent, h.lost):
		return m, fmt.Errorf("%s where the header has %d; give the row a path, sent and lost with %q between them, or delete it", names.Count(len(cells), "cell", "cells"), h.Width(), h.Separator)
	case len(cells) > h.Width() && !sheet.Blank(cells[h.Width():]):
		return m, fmt.Errorf("%d cells where the header has %d; write numbers as plain digits, and put spaces between a path's nodes", len(cells), h.Width())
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
		if err := sheet.CheckText(node); err != nil {
			return nil, err
		}
		switch err := names.CheckNode(node); {
		case err != nil:
			return nil, fmt.Errorf("%w; rename the node", err)
		case strings.HasPrefix(node, "#"):
			return nil, fmt.Errorf("%s looks like a comment; delete the row, or the #", sheet.Quoted(node))
		case strings.Trim(node, "-=<>→|/") == "" || strings.ContainsAny(node, ",;"):
			return nil, fmt.Errorf("%s is not a node's name; put only spaces between nodes", sheet.Quoted(node))
		case len(nodes) > 0 && node == nodes[len(nodes)-1]:
			return nil, fmt.Errorf("%s comes twice in a row; name it once", sheet.Quoted(node))
		case len(nodes) == maxNodes:
			return nil, fmt.Errorf("more than %d nodes; give each path a row of its own", maxNodes)
		}
		nodes = append(nodes, node)
	}
	if len(nodes) < 2 {
		return nil, fmt.Errorf("%s crosses no link; name at least two nodes with spaces between them, or delete the row", sheet.Quoted(cell))
	}
	return nodes, nil
}
