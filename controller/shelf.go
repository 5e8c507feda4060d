package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// A record is what a shelf keeps.
type record interface {
	models.Plan | models.Hold | models.Window | models.Receipt
}

// A shelf keeps records in order of id, and never gives an id twice.
type shelf[R record] struct {
	all  []*R
	last uint64
	id   func(*R) uint64
}

func newShelf[R record](stored []R, last uint64, id func(*R) uint64) shelf[R] {
	s := shelf[R]{last: last, id: id}
	for _, r := range stored {
		s.all, s.last = append(s.all, &r), max(s.last, id(&r))
	}
	slices.SortFunc(s.all, func(a, b *R) int { return cmp.Compare(id(a), id(b)) })
	return s
}

func (s *shelf[R]) nextID() uint64 {
	s.last++
	return s.last
}

// add takes a record that has the newest id.
func (s *shelf[R]) add(r R) *R {
	s.all = append(s.all, &r)
	return &r
}

// find returns nil if there is no such record.
func (s *shelf[R]) find(id uint64) *R {
	if at, found := slices.BinarySearchFunc(s.all, id, func(r *R, id uint64) int { return cmp.Compare(s.id(r), id) }); found {
		return s.all[at]
	}
	return nil
}

// copyOf returns what the caller may keep, or nil.
func (s *shelf[R]) copyOf(id uint64) *R {
	r := s.find(id)
	if r == nil {
		return nil
	}
	copied := *r
	return &copied
}

func (s *shelf[R]) copies() []R {
	copies := make([]R, len(s.all))
	for i, r := range s.all {
		copies[i] = *r
	}
	return copies
}

// expire drops the records that ended before a time, and the oldest beyond a number.
// One whose end is zero stays.
func (s *shelf[R]) expire(before time.Time, most int, ended func(*R) time.Time) (ids []uint64) {
	excess := len(s.all) - most
	s.all = slices.DeleteFunc(s.all, func(r *R) bool {
		end := ended(r)
		gone := !end.IsZero() && (len(ids) < excess || end.Before(before))
		if gone {
			ids = append(ids, s.id(r))
		}
		return gone
	})
	return ids
}
