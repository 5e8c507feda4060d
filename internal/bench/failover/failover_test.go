package failover

import (
	"errors"
	"testing"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/etcdtest"
	"github.com/weft-sdn/weft/internal/lab/emulator"
)

// How long it may take is the benchmark's to say, on a machine that is not busy.
func TestADeposedLeaderTriesAndFails(t *testing.T) {
	figures, err := run(t.Context(), 1, delayed)
	etcdtest.Check(t, err)
	if figures.Failovers != 1 || figures.FailoverSeconds < 1 || figures.DeposedWrites != 0 || figures.DeposedRefused == 0 {
		t.Errorf("got %+v", figures)
	}
}

func TestTheWitnessCountsFromTheSuccessorsFirstDial(t *testing.T) {
	var w witness
	victim, successor := &replica{}, &replica{}
	write := func(term uint64, refused error) {
		w.wrote(emulator.Write{Election: &p4.Uint128{High: term}, Refused: refused})
	}
	w.expect(victim, 7)
	w.dialled(victim)
	write(7, nil)
	w.dialled(successor)
	write(8, nil)
	write(7, nil)
	write(6, nil)
	write(7, errors.New("not primary"))
	if accepted, refused := w.counts(); accepted != 2 || refused != 1 {
		t.Errorf("%d were accepted and %d refused", accepted, refused)
	}
}
