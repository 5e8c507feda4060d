package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/sheet"
)

// A column is one that a workload may have.
type column int

const (
	src column = iota
	dst
	protocol
	srcPort
	dstPort
	columns
)

const (
	source      = `(src|source|from|sender)`
	destination = `(dst|dest|destination|to|receiver|target)`
	ofEnd       = `(ip|ipaddr|ipaddress|addr|address|host|hostname|node|nic|prefix)?`
)

var (
	titles = [columns]string{"src", "dst", "protocol", "src_port", "dst_port"}
	// spellings match a title without its punctuation.
	spellings = [columns]*regexp.Regexp{
		regexp.MustCompile(`^(` + source + ofEnd + `|saddr|sip|ip(v[46])?src)$`),
		regexp.MustCompile(`^(` + destination + ofEnd + `|daddr|dip|ip(v[46])?dst)$`),
		regexp.MustCompile(`^(ip|l4)?(protocol|proto|prot)$`),
		regexp.MustCompile(`^(l4|tcp|udp)?(` + source + `|s)port$`),
		regexp.MustCompile(`^(l4|tcp|udp)?(` + destination + `|d)port$`),
	}
	punctuation = regexp.MustCompile(`[\s\p{Zs}#._-]`)
	// narrowing titles cannot be passed over, or their rows would select more than was meant.
	narrowing = regexp.MustCompile(`(^|[^a-z])(ports?|proto|protocol)($|[^a-z])`)
)

// columnOf returns -1 for a title that is of no column.
func columnOf(title string) column {
	bare := punctuation.ReplaceAllString(title, "")
	return column(slices.IndexFunc(spellings[:], func(spelling *regexp.Regexp) bool { return spelling.MatchString(bare) }))
}

// A header says where in a row each column's cell is, or -1. That of bare lines is on line 0.
type header struct {
	sheet.Header
	at [columns]int
}

// findHeader takes the first line that names both ends. Without one, the first line
// with two cells shows the separator of bare lines.
func findHeader(s sheet.Sheet) (header, error) {
	var separator rune
	var complaint error
	for h := range s.Headers(sheet.Separators + " ") {
		if h.Separator == ' ' && h.Titles[0] == "#" {
			h.Titles = h.Titles[1:]
		}
		var has [columns]bool
		known := 0
		for _, title := range h.Titles {
			if c := columnOf(title); c >= 0 {
				has[c], known = true, known+1
			}
		}
		switch {
		case h.Width() < 2, h.Separator == ' ' && known < h.Width(): // any sentence has words between spaces
		case has[src] && has[dst]:
			return place(s, h)
		case comment(h.Titles):
		case complaint == nil && has[src] != has[dst]:
			complaint = s.Problem(h.Line, errors.New("the header names only one end; name two of its columns src and dst"))
		case separator == 0:
			separator = h.Separator
		}
	}
	return header{Header: sheet.Header{Separator: cmp.Or(separator, ',')}}, complaint
}

func place(s sheet.Sheet, found sheet.Header) (header, error) {
	h := header{Header: found, at: [columns]int{-1, -1, -1, -1, -1}}
	for i, title := range h.Titles {
		switch c := columnOf(title); {
		case c < 0 && narrowing.MatchString(title):
			return h, s.Problem(h.Line, fmt.Errorf("the column %s is not known; name it protocol, src_port or dst_port, or delete it", sheet.Quoted(title)))
		case c < 0:
		case h.at[c] >= 0:
			return h, s.Problem(h.Line, fmt.Errorf("the columns %s and %s both give %s; rename or delete one", sheet.Quoted(h.Titles[h.at[c]]), sheet.Quoted(title), titles[c]))
		default:
			h.at[c] = i
		}
	}
	return h, nil
}

func comment(cells []string) bool { return strings.HasPrefix(sheet.Title(cells[0]), "#") }

// repeats reports whether a row is the header again, as in files put end to end.
func (h header) repeats(cells []string) bool {
	is := func(c column) bool { return h.at[c] < len(cells) && sheet.Title(cells[h.at[c]]) == h.Titles[h.at[c]] }
	return h.Line > 0 && is(src) && is(dst)
}

// totals reports whether a row has a label such as "Total", and lacks an end.
func (h header) totals(cells []string) bool {
	filled := func(c column) bool { return h.at[c] < len(cells) && strings.TrimSpace(cells[h.at[c]]) != "" }
	return h.Line > 0 && (!filled(src) || !filled(dst)) && slices.ContainsFunc(cells, sheet.Total)
}
