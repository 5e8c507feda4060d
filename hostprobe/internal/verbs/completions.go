//go:build verbs && cgo && linux

package verbs

/*
#include <errno.h>
#include <infiniband/verbs.h>

enum { batch = 32 };

struct completion { uint64_t id, ticks; uint32_t status, bytes; };

// Both polls return how many they took, or a negative errno.
static int poll_plain(struct ibv_cq *cq, struct completion *into, int room) {
	struct ibv_wc got[batch];
	int count = ibv_poll_cq(cq, room, got);
	for (int i = 0; i < count; i++)
		into[i] = (struct completion){.id = got[i].wr_id, .status = got[i].status, .bytes = got[i].byte_len};
	return count < 0 ? -EIO : count;
}

static int poll_stamped(struct ibv_cq_ex *cq, struct completion *into, int room) {
	struct ibv_poll_cq_attr attributes = {0};
	int count = 0, error = ibv_start_poll(cq, &attributes);
	if (!error) {
		do {
			struct completion *next = &into[count++];
			*next = (struct completion){.id = cq->wr_id, .status = cq->status};
			if (cq->status == IBV_WC_SUCCESS) {
				next->bytes = ibv_wc_read_byte_len(cq);
				next->ticks = ibv_wc_read_completion_ts(cq);
			}
		} while (count < room && !(error = ibv_next_poll(cq)));
		ibv_end_poll(cq);
	}
	return error && error != ENOENT ? -EIO : count;
}
*/
import "C"

import "errors"

// A CompletionQueue collects the completions of queue pairs.
type CompletionQueue struct {
	cq      *C.struct_ibv_cq
	stamped *C.struct_ibv_cq_ex // the same queue, or nil
	taken   [C.batch]C.struct_completion
}

// NewCompletionQueue makes a queue with room for at least depth completions. It
// has timestamps if they are asked for and the device grants them.
func (d *Device) NewCompletionQueue(depth int, timestamps bool) (*CompletionQueue, error) {
	if timestamps {
		attributes := &C.struct_ibv_cq_init_attr_ex{
			cqe:      C.uint32_t(depth),
			wc_flags: C.IBV_WC_EX_WITH_BYTE_LEN | C.IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
		}
		if stamped := C.ibv_create_cq_ex(d.context, attributes); stamped != nil {
			return &CompletionQueue{cq: C.ibv_cq_ex_to_cq(stamped), stamped: stamped}, nil
		}
	}
	cq, err := C.ibv_create_cq(d.context, C.int(depth), nil, nil, 0)
	if cq == nil {
		return nil, failedToPin("ibv_create_cq", err)
	}
	return &CompletionQueue{cq: cq}, nil
}

// Timestamps says whether its completions have Ticks.
func (q *CompletionQueue) Timestamps() bool { return q.stamped != nil }

// Poll takes some of the oldest completions, and none only if none waits. It
// makes no system call. into must not be empty.
func (q *CompletionQueue) Poll(into []Completion) (int, error) {
	room := C.int(min(len(into), len(q.taken)))
	var count C.int
	if q.stamped != nil {
		count = C.poll_stamped(q.stamped, &q.taken[0], room)
	} else {
		count = C.poll_plain(q.cq, &q.taken[0], room)
	}
	if count < 0 {
		return 0, check("ibv_poll_cq", int(count))
	}
	for i, taken := range q.taken[:count] {
		into[i] = Completion{ID: uint64(taken.id), Bytes: int(taken.bytes), Ticks: uint64(taken.ticks)}
		if taken.status != C.IBV_WC_SUCCESS {
			into[i].Err = errors.New(C.GoString(C.ibv_wc_status_str(uint32(taken.status))))
		}
	}
	return int(count), nil
}

// Close frees the queue.
func (q *CompletionQueue) Close() error { return check("ibv_destroy_cq", int(C.ibv_destroy_cq(q.cq))) }
