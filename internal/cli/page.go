package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/names"
)

// A page prints for people. All that goes through it is made printable, since
// names come from switches and hosts. It keeps the first error.
type page struct {
	out    io.Writer
	indent string
	err    error
}

func (p *page) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, strings.TrimRight(p.indent+text, " ")+"\n")
	}
}

func (p *page) line(format string, args ...any) {
	p.write(names.Printable(fmt.Sprintf(format, args...)))
}

func (p *page) gap() { p.write("") }

// section prints lines under a title, and nothing if there are none.
func (p *page) section(title string, lines []string) {
	if len(lines) > 0 {
		p.gap()
		p.line("%s", title)
	}
	for _, line := range lines {
		p.line("  %s", line)
	}
}

// table lines up columns, and shows an empty cell as a dash.
func (p *page) table(rows [][]string) {
	var text bytes.Buffer
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(names.Printable(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	p.err = cmp.Or(p.err, w.Flush())
	for line := range strings.Lines(text.String()) {
		p.write(strings.TrimSuffix(line, "\n"))
	}
}

// A form is a table of labels and values.
type form [][]string

// add leaves out what is empty, and labels only the first of several lines.
func (f *form) add(label string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			*f, label = append(*f, []string{label, line}), " "
		}
	}
}

// printProto prints a message with the API's own field names, and with zeros
// and empty lists, so that a program need not know the defaults.
func printProto(out io.Writer, message proto.Message, indented bool) error {
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}
	// protojson varies its white space on purpose.
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if indented {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(json.RawMessage(escapeUnprintable(data)))
}

// escapeUnprintable escapes what JSON allows in a string and a terminal may obey.
func escapeUnprintable(data []byte) (escaped []byte) {
	for _, r := range string(data) {
		if r < ' ' || strconv.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
