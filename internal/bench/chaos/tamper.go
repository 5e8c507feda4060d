package chaos

import (
	"cmp"
	"math/rand/v2"
	"slices"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/models/pipeline"
)

// tamper edits a few of a switch's entries, as a foreign writer would.
func (s storm) tamper() error {
	program, err := pipeline.Config()
	if err != nil {
		return err
	}
	// What is there to edit depends on the controller, so it is drawn apart from the plot.
	name, random := s.anySwitch(), rand.New(rand.NewPCG(s.plot.Uint64(), 0))
	for range 1 + random.IntN(3) {
		update := s.forge(random, program.GetP4Info(), s.tables(name))
		if update == nil || s.Edit(name, update) != nil {
			continue // the switch is empty, or would not have it
		}
		s.checker.Edited(name)
		s.count(foreignEdits, 1)
		s.tell("someone edits %s: %s", name, s.checker.Describe(update))
	}
	return nil
}

// forge deletes an entry, changes where it leads, or adds a crooked copy of it. Each
// table that has any is as likely to be chosen.
func (s storm) forge(random *rand.Rand, info *p4config.P4Info, held []*p4.TableEntry) *p4.Update {
	tables := slices.DeleteFunc(slices.Clone(info.GetTables()), func(t *p4config.Table) bool {
		return !slices.ContainsFunc(held, func(e *p4.TableEntry) bool { return e.GetTableId() == t.GetPreamble().GetId() })
	})
	if len(tables) == 0 {
		return nil
	}
	table := pick(random, tables).GetPreamble().GetId()
	held = slices.DeleteFunc(held, func(e *p4.TableEntry) bool { return e.GetTableId() != table })
	words := func(e *p4.TableEntry) string { return s.checker.Describe(updateOf(p4.Update_DELETE, e)) }
	slices.SortFunc(held, func(a, b *p4.TableEntry) int { return cmp.Compare(words(a), words(b)) })

	e := proto.CloneOf(pick(random, held))
	kind := pick(random, []p4.Update_Type{p4.Update_DELETE, p4.Update_MODIFY, p4.Update_INSERT})
	if kind == p4.Update_DELETE {
		return updateOf(kind, e)
	}
	// A small number is a port that exists, or a group that does not.
	action := e.GetAction().GetAction()
	if members := e.GetAction().GetActionProfileActionSet().GetActionProfileActions(); len(members) > 0 {
		action = pick(random, members).GetAction()
	}
	if params := action.GetParams(); len(params) > 0 {
		pick(random, params).Value = []byte{byte(1 + random.IntN(4))}
	}
	if kind == p4.Update_INSERT {
		switch first := e.GetMatch()[0]; {
		case e.GetPriority() > 0:
			e.Priority += 10
		case first.GetLpm() != nil:
			first.GetLpm().PrefixLen++
		default:
			first.GetExact().Value = []byte{byte(1 + random.IntN(4))}
		}
	}
	return updateOf(kind, e)
}

func updateOf(kind p4.Update_Type, e *p4.TableEntry) *p4.Update {
	return &p4.Update{Type: kind, Entity: &p4.Entity{Entity: &p4.Entity_TableEntry{TableEntry: e}}}
}
