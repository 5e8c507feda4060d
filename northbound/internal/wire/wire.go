// Package wire holds what the API's two ends agree on besides the messages: the
// form of an order's error, and the headers.
package wire

import (
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// CursorHeader holds the seq of the latest event when a watch began.
const CursorHeader = "weft-cursor"

// NotStored is the reason of an order that was carried out and may be forgotten.
const NotStored = "not-stored"

// An error travels in trailers, of which many gRPC libraries take only 8 KiB. Its
// text is there twice, and escaped.
const (
	maxTextBytes = 1200
	maxNICBytes  = 1500
)

// Brief makes a text fit for an error.
func Brief(text string) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "") + "..."
}

// Failure turns the error of an order, if any, into that of its call. A
// socket.NotLeader stays as it is.
func Failure(err error) error {
	if _, deposed := socket.LeaderIn(err); err == nil || deposed {
		return err
	}
	refusal, refused := errors.AsType[*models.Refusal](err)
	if !refused {
		return detailed(codes.Internal, "the order was carried out, and may not be stored: "+err.Error(), NotStored)
	}
	if len(refusal.CutOff) == 0 {
		return detailed(codeOf(refusal.Ground), refusal.Text, string(refusal.Ground))
	}
	cut := &weftv1.CutOff{Omitted: uint32(len(refusal.CutOff))}
	for _, nic := range refusal.CutOff {
		if proto.Size(cut) >= maxNICBytes {
			break
		}
		cut.Nics = append(cut.Nics, &weftv1.Port{Node: nic.Node, Port: nic.Name})
		cut.Omitted--
	}
	return detailed(codeOf(refusal.Ground), refusal.Text, string(refusal.Ground), cut)
}

func codeOf(ground models.Ground) codes.Code {
	switch ground {
	case models.GroundInvalid:
		return codes.InvalidArgument
	case models.GroundNotFound:
		return codes.NotFound
	case models.GroundStale:
		return codes.Aborted
	case models.GroundLimit:
		return codes.ResourceExhausted
	default:
		return codes.FailedPrecondition
	}
}

func detailed(code codes.Code, text, reason string, more ...protoadapt.MessageV1) error {
	s := status.New(code, Brief(text))
	for _, detail := range append([]protoadapt.MessageV1{&errdetails.ErrorInfo{Domain: socket.Domain, Reason: reason}}, more...) {
		if fuller, err := s.WithDetails(detail); err == nil {
			s = fuller
		}
	}
	return s.Err()
}

// Reason returns that of Weft's ErrorInfo in an error, or is empty.
func Reason(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == socket.Domain {
			return info.GetReason()
		}
	}
	return ""
}

// RefusalIn returns the refusal that Failure put in an error, or nil.
func RefusalIn(err error) *models.Refusal {
	s, ground := status.Convert(err), models.Ground(Reason(err))
	if ground == "" || s.Code() != codeOf(ground) {
		return nil
	}
	refusal := &models.Refusal{Ground: ground, Text: s.Message()}
	for _, detail := range s.Details() {
		if cut, ok := detail.(*weftv1.CutOff); ok {
			for _, nic := range cut.GetNics() {
				refusal.CutOff = append(refusal.CutOff, models.Port{Node: nic.GetNode(), Name: nic.GetPort()})
			}
		}
	}
	return refusal
}
