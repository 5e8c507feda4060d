package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// A maintenance window marks news as silenced. It changes nothing else: faults in it
// are located, recorded and steered around as ever.

const (
	// maxWindows bounds those that have not ended.
	maxWindows    = 1000
	longestWindow = 30 * 24 * time.Hour
)

func describeWindow(w *models.Window) string {
	return fmt.Sprintf("window %d of %s on %s", w.ID, w.Owner, describePlaces(w.Places))
}

func (c *Core) openWindow(order models.Order) (models.Outcome, *models.Refusal) {
	places, refusal := c.resolve(order.Targets)
	if refusal != nil {
		return models.Outcome{}, refusal
	}
	w := models.Window{Places: places, Owner: cmp.Or(order.Owner, order.Actor), Reason: order.Reason, From: cmp.Or(order.From, c.now), Until: order.Until}
	if w.Until.IsZero() {
		w.Until = w.From.Add(order.For)
	}
	if w.From.Before(c.now) {
		w.From = c.now
	}
	open := slices.DeleteFunc(slices.Clone(c.windows.all), func(w *models.Window) bool { return !w.Until.After(c.now) })
	switch {
	case !w.Until.After(w.From):
		return models.Outcome{}, refuse(models.GroundInvalid, "a window needs an end or a duration, and must end after %s", stamp(w.From))
	case w.Until.Sub(w.From) > longestWindow:
		return models.Outcome{}, refuse(models.GroundLimit, "a window may last %d days at the most", longestWindow/(24*time.Hour))
	case len(open) >= maxWindows:
		return models.Outcome{}, refuse(models.GroundLimit, "there are %d windows already, which is the most; close some", maxWindows)
	}
	w.ID = c.windows.nextID()
	c.noteWindow(c.windows.add(w), fmt.Sprintf("from %s until %s: %s", stamp(w.From), stamp(w.Until), names.Printable(w.Reason)))
	return models.Outcome{Window: &w}, nil
}

func (c *Core) closeWindow(order models.Order) (models.Outcome, *models.Refusal) {
	w := c.windows.find(order.ID)
	switch {
	case w == nil:
		return models.Outcome{}, refuse(models.GroundNotFound, "there is no window %d; see weft maintenance list", order.ID)
	case !w.Until.After(c.now):
		return models.Outcome{Window: w, Repeated: true}, nil
	}
	if w.Until = c.now; w.From.After(c.now) {
		w.From = c.now
	}
	c.noteWindow(w, "closed by "+order.Actor)
	return models.Outcome{Window: w}, nil
}

func (c *Core) noteWindow(w *models.Window, text string) {
	c.effects.Save.Windows, c.memory.unsaved = append(c.effects.Save.Windows, *w), true
	c.announce(models.NewsWindow, describeWindow(w)+": "+text)
	c.reviewWindows()
}

// windowOver returns a window that is open now, if such windows cover all the places.
func (c *Core) windowOver(places []models.Place) (over *models.Window) {
	for _, place := range places {
		at := slices.IndexFunc(c.windows.all, func(w *models.Window) bool {
			return c.now.Before(w.Until) && !c.now.Before(w.From) && within(place, w.Places)
		})
		if at < 0 {
			return nil
		}
		over = c.windows.all[at]
	}
	return over
}

// windowOf returns the id of the window that an incident is in now, or 0.
func (c *Core) windowOf(i *incident) uint64 {
	places := i.Candidates
	if len(places) == 0 {
		places = []models.Place{i.Place()}
	}
	if w := c.windowOver(places); w != nil {
		return w.ID
	}
	return 0
}

// silence says how an incident's news is told. Whoever has heard of its opening hears
// of its end, and one that outlasts its window is new to those who have not.
func (c *Core) silence(i *incident, kind models.NewsKind) (told models.NewsKind, silenced bool) {
	i.Window = c.windowOf(i)
	switch {
	case kind == models.NewsIncidentOpened:
		i.Untold = i.Window != 0
		return kind, i.Untold
	case kind == models.NewsIncidentClosed:
		return kind, i.Untold
	case i.Untold && i.Window == 0:
		i.Untold = false
		return models.NewsIncidentOpened, false
	default:
		return kind, i.Window != 0
	}
}

func (c *Core) reviewWindows() {
	for _, i := range c.incidents.open {
		switch window := c.windowOf(i); window {
		case i.Window:
		case 0:
			c.note(i, models.NewsIncidentUpdate, fmt.Sprintf("still open at the end of maintenance window %d", i.Window))
		default:
			c.note(i, models.NewsIncidentUpdate, fmt.Sprintf("silenced by maintenance window %d", window))
		}
	}
}

// announceOf tells news of a switch or a host.
func (c *Core) announceOf(node string, kind models.NewsKind, text string) {
	c.tell(models.News{Kind: kind, Text: text, Silenced: c.windowOver([]models.Place{{Node: node}}) != nil})
}

// Windows returns the maintenance windows that are kept, by id.
func (c *Core) Windows() []models.Window { return c.windows.copies() }
