package check

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
)

// The names in the P4 program.
const (
	settings = "weft_settings"
	routeV4  = "weft_route_v4"
	routeV6  = "weft_route_v6"
	selector = "weft_selector"
	flowPin  = "weft_flow_pin"
	divert   = "weft_divert"
	detour   = "weft_detour"
	probePin = "weft_probe_pin"
	mirror   = "weft_mirror"

	toLeaf = "weft_to_leaf"
	toHost = "weft_to_host"
)

// A word holds any field of the program, at its right-hand end.
type word [16]byte

func wordOf(bytes []byte) (w word) {
	bytes = bytes[max(0, len(bytes)-len(w)):]
	copy(w[len(w)-len(bytes):], bytes)
	return w
}

func (w word) number() uint64 { return binary.BigEndian.Uint64(w[8:]) }

// A pattern's zero value matches anything, as a field that is left out does.
type pattern struct{ value, mask word }

// leading has the first length of a field's bits set.
func leading(length, width int32) (mask word) {
	for bit := 128 - width; bit < 128-width+length; bit++ {
		mask[bit/8] |= 0x80 >> (bit % 8)
	}
	return mask
}

func (p pattern) matches(w word) bool {
	for i := range w {
		if w[i]&p.mask[i] != p.value[i] {
			return false
		}
	}
	return true
}

type call struct {
	name   string
	params map[string]word
}

// An entry is a table entry, by the names of the P4Info.
type entry struct {
	table string
	// key tells it from all others of its switch, and match from those of its table.
	key, match, action string
	fields             map[string]pattern
	// rank is its priority, or the length of its prefix.
	rank int
	// calls is its action, or the members of its group that have any weight.
	calls []call
}

// entries are those of one switch, by key.
type entries map[string]*entry

type decoder struct {
	tables  map[uint32]*p4config.Table
	actions map[uint32]*p4config.Action
	// known spares the decoding of what has not changed. Entries are never altered in place.
	known map[*p4.TableEntry]*entry
}

func newDecoder(info *p4config.P4Info) *decoder {
	d := &decoder{tables: map[uint32]*p4config.Table{}, actions: map[uint32]*p4config.Action{}, known: map[*p4.TableEntry]*entry{}}
	for _, table := range info.GetTables() {
		d.tables[table.GetPreamble().GetId()] = table
	}
	for _, action := range info.GetActions() {
		d.actions[action.GetPreamble().GetId()] = action
	}
	return d
}

func (d *decoder) all(held []*p4.TableEntry) entries {
	all := make(entries, len(held))
	for _, raw := range held {
		if d.known[raw] == nil {
			d.known[raw] = d.decode(raw)
		}
		all[d.known[raw].key] = d.known[raw]
	}
	return all
}

func (d *decoder) decode(raw *p4.TableEntry) *entry {
	info := d.tables[raw.GetTableId()]
	e := &entry{table: info.GetPreamble().GetName(), fields: map[string]pattern{}, rank: int(raw.GetPriority())}
	var words []string
	for _, field := range info.GetMatchFields() {
		i := slices.IndexFunc(raw.GetMatch(), func(m *p4.FieldMatch) bool { return m.GetFieldId() == field.GetId() })
		if i < 0 {
			continue
		}
		match, width := raw.GetMatch()[i], field.GetBitwidth()
		p, suffix := pattern{wordOf(match.GetExact().GetValue()), leading(width, width)}, ""
		if lpm := match.GetLpm(); lpm != nil {
			p, e.rank = pattern{wordOf(lpm.GetValue()), leading(lpm.GetPrefixLen(), width)}, int(lpm.GetPrefixLen())
			suffix = fmt.Sprint("/", e.rank)
		} else if ternary := match.GetTernary(); ternary != nil {
			p = pattern{wordOf(ternary.GetValue()), wordOf(ternary.GetMask())}
			suffix = "&" + p.mask.String()
		}
		e.fields[field.GetName()], words = p, append(words, field.GetName()+"="+p.value.String()+suffix)
	}
	if raw.GetPriority() != 0 {
		words = append(words, fmt.Sprint("priority=", raw.GetPriority()))
	}
	e.match = strings.Join(words, " ")
	e.key = e.table + "[" + e.match + "]"

	words = nil
	if action := raw.GetAction().GetAction(); action != nil {
		e.calls = []call{d.call(action)}
		words = []string{e.calls[0].String()}
	}
	for _, member := range raw.GetAction().GetActionProfileActionSet().GetActionProfileActions() {
		if c := d.call(member.GetAction()); member.GetWeight() > 0 {
			e.calls, words = append(e.calls, c), append(words, fmt.Sprint(c, "*", member.GetWeight()))
		}
	}
	slices.Sort(words)
	e.action = strings.Join(words, " ")
	return e
}

func (d *decoder) call(action *p4.Action) call {
	info := d.actions[action.GetActionId()]
	c := call{name: info.GetPreamble().GetName(), params: map[string]word{}}
	for _, described := range info.GetParams() {
		for _, param := range action.GetParams() {
			if param.GetParamId() == described.GetId() {
				c.params[described.GetName()] = wordOf(param.GetValue())
			}
		}
	}
	return c
}

// String is hexadecimal.
func (w word) String() string {
	if high := binary.BigEndian.Uint64(w[:]); high > 0 {
		return fmt.Sprintf("%x%016x", high, w.number())
	}
	return fmt.Sprintf("%x", w.number())
}

func (c call) String() string {
	var params []string
	for _, name := range slices.Sorted(maps.Keys(c.params)) {
		params = append(params, name+"="+c.params[name].String())
	}
	return c.name + "(" + strings.Join(params, " ") + ")"
}

func (e *entry) String() string { return strings.TrimSpace(e.key + " " + e.action) }
