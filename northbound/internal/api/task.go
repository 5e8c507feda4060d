package api

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// readTask refuses only what a request cannot hold. Whether it makes sense is for the core to say.
func readTask(task *weftv1.TraceTask) (models.TraceRequest, error) {
	r := models.TraceRequest{Mode: models.TraceMode(task.GetMode()), For: task.GetDuration().AsDuration(), Capture: task.GetCapture(), Payload: task.GetPayload()}
	if d := task.GetDuration(); d != nil && (!d.IsValid() || r.For < 0) {
		return r, errors.New("duration: it must be more than zero")
	}
	filter := task.GetFilter()
	if filter == nil {
		filter = &weftv1.Filter{}
	}
	err := cmp.Or(
		readMatch(&r.Filter.Match, "filter.outer", filter.GetOuter()), readMatch(&r.Filter.Inner, "filter.inner", filter.GetInner()),
		readNumber(&r.Filter.VNI.Number, "filter.vni", filter.GetVni(), models.MaxLabel),
		readNumber(&r.Filter.QueuePair.Number, "filter.queue_pair", filter.GetQueuePair(), models.MaxLabel),
		readNumber(&r.Packets, "packets", task.GetPackets(), models.MaxTracePackets),
		readNumber(&r.Size, "size", task.GetSize(), math.MaxUint16), readNumber(&r.TTL, "ttl", task.GetTtl(), math.MaxUint8),
	)
	r.Filter.VNI.Set, r.Filter.QueuePair.Set = filter.Vni != nil, filter.QueuePair != nil
	return r, err
}

func readMatch(into *models.Match, field string, m *weftv1.Match) error {
	return cmp.Or(
		readPrefix(&into.Src, field+".source", m.GetSource()), readPrefix(&into.Dst, field+".destination", m.GetDestination()),
		readNumber(&into.Protocol, field+".protocol", m.GetProtocol(), math.MaxUint8),
		readNumber(&into.SrcPort, field+".source_port", m.GetSourcePort(), math.MaxUint16),
		readNumber(&into.DstPort, field+".destination_port", m.GetDestinationPort(), math.MaxUint16),
	)
}

func readPrefix(into *netip.Prefix, field, prefix string) (err error) {
	if prefix == "" {
		return nil
	}
	if *into, err = models.ParsePrefix(prefix); err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

func readNumber[N uint8 | uint16 | uint32 | int](into *N, field string, n uint32, most N) error {
	if n > uint32(most) {
		return fmt.Errorf("%s: %d is too much; the most is %d", field, n, most)
	}
	*into = N(n)
	return nil
}

func fromTask(r models.TraceRequest) *weftv1.TraceTask {
	match := func(m models.Match) *weftv1.Match {
		return &weftv1.Match{
			Source: fromPrefix(m.Src), Destination: fromPrefix(m.Dst), Protocol: uint32(m.Protocol), SourcePort: uint32(m.SrcPort), DestinationPort: uint32(m.DstPort),
		}
	}
	label := func(l models.Label) *uint32 {
		if !l.Set {
			return nil
		}
		return &l.Number
	}
	return &weftv1.TraceTask{
		Mode: string(r.Mode), Packets: uint32(r.Packets), Duration: durationpb.New(r.For), Capture: r.Capture, Payload: r.Payload, Size: uint32(r.Size), Ttl: uint32(r.TTL),
		Filter: &weftv1.Filter{Outer: match(r.Filter.Match), Vni: label(r.Filter.VNI), Inner: match(r.Filter.Inner), QueuePair: label(r.Filter.QueuePair)},
	}
}
