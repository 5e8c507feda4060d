package api

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weft-sdn/weft/northbound/weftv1"
)

// pieceBytes is well within the 4 MiB that gRPC's clients take by default.
const pieceBytes = 1 << 20

// split returns pieces that merge into a response. It cuts only between the items of lists.
func split(whole *weftv1.TraceResponse) []*weftv1.TraceResponse {
	if proto.Size(whole) <= pieceBytes {
		return []*weftv1.TraceResponse{whole}
	}
	s := &splitter{pieces: []*weftv1.TraceResponse{{}}}
	s.deal(whole.ProtoReflect(), func() protoreflect.Message { return s.pieces[len(s.pieces)-1].ProtoReflect() })
	return s.pieces
}

type splitter struct {
	pieces []*weftv1.TraceResponse
	// bytes is the size of the items in the last piece.
	bytes int
}

// deal copies a message to its place in whichever piece is the last at the time.
func (s *splitter) deal(from protoreflect.Message, place func() protoreflect.Message) {
	place() // an empty message is not an absent one
	for field, value := range from.Range {
		switch {
		case field.IsList():
			for i := range value.List().Len() {
				item := value.List().Get(i)
				s.makeRoom(field, item)
				place().Mutable(field).List().Append(item)
			}
		case field.Message() != nil:
			s.deal(value.Message(), func() protoreflect.Message { return place().Mutable(field).Message() })
		default:
			place().Set(field, value)
		}
	}
}

func (s *splitter) makeRoom(field protoreflect.FieldDescriptor, item protoreflect.Value) {
	size := 8 // for its tag and length
	if field.Message() != nil {
		size += proto.Size(item.Message().Interface())
	} else {
		size += len(item.String())
	}
	if s.bytes += size; s.bytes > pieceBytes {
		s.pieces[len(s.pieces)-1].More = true
		s.pieces, s.bytes = append(s.pieces, &weftv1.TraceResponse{}), size
	}
}
