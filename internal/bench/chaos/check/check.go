// Package check judges each write that a controller makes to a lab's switches. It
// shares no code with the controller or its southbound: it reads the tables, decodes
// them by the P4Info, and works out the forwarding itself.
//
// Faults, reboots and edits can break a promise by themselves, so what is judged is
// the difference that one update makes. It is a violation if it
//
//   - adds a next hop from which traffic to a NIC, or a pinned flow, can come back;
//   - writes an empty group, or leaves an entry pointing at a missing group or port; or
//   - lowers a leaf's capacity towards a NIC of another leaf, to below the floor.
//
// Capacity is a maximum flow over the links that the tables use and that are neither
// down nor black holes. A link counts for the share of that pair's traffic which it
// carries in a whole fabric.
//
// A write is excused only by news that may not have reached the controller; see
// [ReportTime]. The first two are excused if they would not hold without such edits.
// The third is excused if it would not hold without the bad news (ports down, black
// holes, reboots and edits), or would not hold without the good news (ports back, black
// holes mended, and the links of a switch that has been programmed for the first
// time, or has stopped misrouting after a reboot or an edit).
package check

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
)

// A Checker follows one fabric. It must be told of every change, before the next.
type Checker struct {
	cabling *cabling
	floor   float64
	read    func(name string) []*p4.TableEntry

	mu          sync.Mutex
	decoder     *decoder
	switches    map[string]*device
	down, holes map[models.Link]bool
	// beliefs holds the time for which each is still allowed.
	beliefs map[belief]time.Duration
}

type device struct {
	// lost is what it did before it last rebooted.
	actual, lost *forwarding
	// unedited holds, for each key that was edited, what was there before, or nil.
	unedited entries
}

func (d *device) asWritten() *forwarding {
	if len(d.unedited) == 0 {
		return d.actual
	}
	all := maps.Clone(d.actual.entries)
	maps.Copy(all, d.unedited)
	maps.DeleteFunc(all, func(_ string, e *entry) bool { return e == nil })
	return newForwarding(all)
}

// New returns the checker of a fabric whose links all work. read gives a switch's entries.
func New(fabric *blueprint.Fabric, floor models.Share, read func(name string) []*p4.TableEntry) (*Checker, error) {
	program, err := pipeline.Config()
	if err != nil {
		return nil, err
	}
	c := &Checker{
		cabling: newCabling(fabric), floor: float64(floor), read: read, decoder: newDecoder(program.GetP4Info()), switches: map[string]*device{},
		down: map[models.Link]bool{}, holes: map[models.Link]bool{}, beliefs: map[belief]time.Duration{},
	}
	for _, sw := range fabric.Switches {
		c.switches[sw.Name] = &device{unedited: entries{}}
		if c.reread(sw.Name); len(c.switches[sw.Name].actual.entries) == 0 {
			c.allow(belief{kind: switchUnprogrammed, node: sw.Name})
		}
	}
	return c, nil
}

func (c *Checker) reread(name string) {
	c.switches[name].actual = newForwarding(c.decoder.all(c.read(name)))
}

// A Verdict is what the checker makes of a write.
type Verdict struct {
	// Write is the write in words.
	Write string
	// Forwarding is set unless it concerns only probes and copies.
	Forwarding bool
	// Violations are the promises that it broke, and Excused those that it would
	// have but for an allowance.
	Violations, Excused []string
	// Beliefs go with either: what was no longer so, but that a controller might still think.
	Beliefs []string
}

func (v *Verdict) charge(excused bool, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); excused {
		v.Excused = append(v.Excused, text)
	} else {
		v.Violations = append(v.Violations, text)
	}
}

// Wrote judges an update that a switch has just applied or refused. Nil stands for
// the push of a pipeline.
func (c *Checker) Wrote(name string, update *p4.Update, applied bool) Verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	sw := c.switches[name]
	v, key := c.describe(update)
	if !applied {
		return v
	}
	// A controller knows that a switch to which it writes has rebooted.
	actual, unedited, hopeful, fearful := c.real(), c.unedited(), c.hopeful().with(name, sw.asWritten()), c.fearful()
	if delete(sw.unedited, key); update == nil {
		clear(sw.unedited)
	}
	c.reread(name)
	written := sw.asWritten()
	a := act{
		name: name, real: step{actual, actual.with(name, sw.actual)}, unedited: step{unedited, unedited.with(name, written)},
		hopeful: step{hopeful, hopeful.with(name, written)}, fearful: step{fearful, fearful.with(name, sw.actual)},
	}
	a.judgePointers(&v)
	a.judgeLoops(&v)
	a.judgeFloor(&v, c.floor)
	if len(v.Violations)+len(v.Excused) > 0 {
		for b := range c.beliefs {
			v.Beliefs = append(v.Beliefs, b.String())
		}
		slices.Sort(v.Beliefs)
	}
	return v
}

func (c *Checker) describe(update *p4.Update) (v Verdict, key string) {
	raw := update.GetEntity().GetTableEntry()
	switch {
	case update == nil:
		return Verdict{Write: "push the pipeline", Forwarding: true}, ""
	case raw == nil:
		return Verdict{Write: update.GetType().String() + " a meter or a clone session"}, ""
	}
	e := c.decoder.decode(raw)
	v = Verdict{Write: fmt.Sprint(update.GetType(), " ", e), Forwarding: e.table != mirror && !e.pinsProbe()}
	if update.GetType() != p4.Update_DELETE && len(e.calls) == 0 {
		v.charge(false, "empty group: %s has no member", e.key)
	}
	return v, e.key
}

func (e *entry) pinsProbe() bool {
	return e.table == probePin && e.fields["protocol"].value.number() == uint64(models.ProtocolUDP) && e.fields["dst_port"].value.number() == blueprint.ProbePort
}

// Describe returns an update in words.
func (c *Checker) Describe(update *p4.Update) string {
	v, _ := c.describe(update)
	return v.Write
}

// Tables lists the entries of all switches, in order. It leaves out the pins of
// probes, whose source ports depend on what has gone before.
func (c *Checker) Tables() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines []string
	for name := range c.switches {
		for _, e := range c.decoder.all(c.read(name)) {
			if !e.pinsProbe() {
				lines = append(lines, name+" "+e.String())
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// Uses reports whether a switch sends any ordinary traffic over a link.
func (c *Checker) Uses(link models.Link) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := link.From.Node
	return slices.ContainsFunc(c.cabling.targets, func(to target) bool {
		return slices.ContainsFunc(c.switches[from].actual.ports(flow{to: to.address}), func(port uint64) bool {
			return c.cabling.trunks[exit{from, port}] == link
		})
	})
}
