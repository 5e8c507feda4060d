package p4rt

import (
	"io"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func TestCopiesAreShedAndCountedInsteadOfWaitedFor(t *testing.T) {
	s := &session{Client: New(Config{Copies: make(chan models.Copy, 2)})}
	for range 5 {
		s.pass(models.Copy{}, nil)
	}
	s.pass(models.Copy{}, io.ErrUnexpectedEOF)
	if s.shed.Load() != 3 || s.malformed.Load() != 1 {
		t.Errorf("%d shed, %d malformed", s.shed.Load(), s.malformed.Load())
	}
}
