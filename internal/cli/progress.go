package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// logPause keeps the progress that goes to a file from filling it.
const logPause = 5 * time.Second

// A progress says how a trace stands. On a terminal it is one line, which is rewritten.
type progress struct {
	out      io.Writer
	terminal bool

	mu sync.Mutex
	// text and state are those last printed, at a time. On a terminal the text may be standing still.
	text, state string
	at          time.Time
	standing    bool
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if file, ok := out.(*os.File); ok {
		info, err := file.Stat()
		p.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
	}
	return p
}

// show does nothing for a trace that is absent or done.
func (p *progress) show(t *weftv1.Trace) {
	if t == nil || t.GetState() == string(models.TraceDone) {
		return
	}
	text := fmt.Sprintf("%s: %d entered, %d delivered", names.Printable(t.GetState()), t.GetEntered(), t.GetDelivered())
	if t.GetTask().GetMode() != string(models.TraceCount) {
		text += ", " + names.Count(t.GetCopies(), "copy", "copies")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.terminal:
		p.erase()
		fmt.Fprint(p.out, text)
		p.standing = true
	case t.GetState() != p.state || text != p.text && time.Since(p.at) >= logPause:
		fmt.Fprintln(p.out, text)
		p.text, p.state, p.at = text, t.GetState(), time.Now()
	}
}

// say prints a line that stays.
func (p *progress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	fmt.Fprintln(p.out, names.Printable(text))
}

// clear makes way for other output to the terminal.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progress) erase() {
	if p.standing {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.standing = false
	}
}
