package tables

import (
	"slices"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
)

// steering are the tables that together decide where traffic goes. The order of their
// changes is what keeps each state on the way safe.
var steering = []string{tableSelector, tableDetour, tableDivert, tableRouteV4, tableRouteV6, tableSettings}

// A Progress follows the batches of one Diff through a switch that may refuse any change.
type Progress struct {
	schema     *Schema
	have, want Entries
	// flawed is set once anything is amiss, and halted once a steering table has refused a change.
	flawed, halted bool
}

// Follow starts a Progress, which keeps have up to date. Flawed says that want lacks
// something that could not be rendered.
func (s *Schema) Follow(have, want Entries, flawed bool) *Progress {
	return &Progress{schema: s, have: have, want: want, flawed: flawed}
}

// Safe returns the changes of the next batch that may still be made. Nothing may point at
// a group that is missing or wrong, no group may go while something might yet point at it,
// and steering does not go on past a step that failed.
func (p *Progress) Safe(batch []Change) []Change {
	return slices.DeleteFunc(slices.Clone(batch), func(c Change) bool {
		if p.halted && slices.Contains(steering, p.schema.tableOf(c.entry)) {
			return true
		}
		if c.Type == p4.Update_DELETE {
			return p.flawed && c.entry.layer == layerShared
		}
		needed, present := p.have[c.entry.needs]
		return c.entry.needs != "" && (!present || needed.value != p.want[c.entry.needs].value)
	})
}

// Made records a change that the switch has made.
func (p *Progress) Made(c Change) { p.have.Apply(c) }

// Refused ends a batch, with the changes that the switch has not made. A full table halts
// nothing, since only the deletions that come last can make room in it.
func (p *Progress) Refused(changes []Change) {
	full := map[string]bool{}
	for _, c := range changes {
		p.flawed = true
		if table := p.schema.tableOf(c.entry); !p.halted && slices.Contains(steering, table) {
			full[table] = full[table] || p.full(table)
			p.halted = c.Type != p4.Update_INSERT || !full[table]
		}
	}
}

func (p *Progress) full(table string) bool {
	room := p.schema.tables[table].GetSize()
	for _, entry := range p.have {
		if p.schema.tableOf(entry) == table {
			room--
		}
	}
	return room <= 0
}

func (s *Schema) tableOf(entry Entry) string {
	return s.names[entry.entity.GetTableEntry().GetTableId()]
}

// Steers reports whether any of the changes is to a table that decides where traffic goes.
func (s *Schema) Steers(batches [][]Change) bool {
	return slices.ContainsFunc(slices.Concat(batches...), func(c Change) bool { return slices.Contains(steering, s.tableOf(c.entry)) })
}
