package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/access"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	chunkBytes = 256 << 10
	// maxBackups is low because each may hold a copy of the store.
	maxBackups = 2
	// chunkPatience keeps a caller that does not read from holding one of those places.
	chunkPatience = 30 * time.Second
)

func lacking(ability string) error {
	return status.Error(codes.Unimplemented, "this controller cannot "+ability)
}

// ListAudit implements the RPC.
func (s *Service) ListAudit(_ context.Context, request *weftv1.ListAuditRequest) (*weftv1.ListAuditResponse, error) {
	if s.source.Audit == nil {
		return nil, lacking("keep an audit trail")
	}
	var since time.Time
	if err := readTime(&since, "since", request.GetSince()); err != nil {
		return nil, err
	}
	entries, next, err := pageByID(request, s.source.Audit(), func(e models.AuditEntry) (uint64, bool) {
		return e.Seq, !e.Time.Before(since) && matches(request.GetActor(), e.Actor) && matches(request.GetAction(), e.Action)
	}, func(e models.AuditEntry) *weftv1.AuditEntry {
		return &weftv1.AuditEntry{
			Seq: e.Seq, Time: fromTime(e.Time), Actor: text(e.Actor), Action: e.Action, Subject: text(e.Subject), Reason: text(e.Reason), Refused: text(e.Refused),
		}
	})
	return &weftv1.ListAuditResponse{Entries: entries, NextPageToken: next}, err
}

// Reload implements the RPC.
func (s *Service) Reload(ctx context.Context, _ *weftv1.ReloadRequest) (*weftv1.ReloadResponse, error) {
	if s.source.Reload == nil {
		return nil, lacking("reload its config")
	}
	changes, err := s.source.Reload(ctx, access.Actor(ctx))
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, wire.Brief(err.Error()))
	}
	return &weftv1.ReloadResponse{Changes: each(changes, text)}, nil
}

// Backup implements the RPC.
func (s *Service) Backup(_ *weftv1.BackupRequest, stream weftv1.WeftService_BackupServer) error {
	if s.source.Backup == nil {
		return lacking("back up its store")
	}
	defer s.backups.Add(-1)
	if s.backups.Add(1) > maxBackups {
		return status.Errorf(codes.ResourceExhausted, "%d backups are already running, which is the most; try again when one has ended", maxBackups)
	}
	out := bufio.NewWriterSize(chunker{stream}, chunkBytes)
	err := s.source.Backup(stream.Context(), access.Actor(stream.Context()), out)
	if err == nil {
		err = out.Flush()
	}
	switch {
	case errors.Is(err, errStalled):
		return status.Error(codes.Aborted, errStalled.Error())
	case err != nil:
		return status.Error(codes.Internal, wire.Brief("the backup failed: "+err.Error()))
	}
	return nil
}

var errStalled = fmt.Errorf("the backup was ended, since the caller took less than %d KiB in %s", chunkBytes>>10, chunkPatience)

type chunker struct {
	stream weftv1.WeftService_BackupServer
}

func (c chunker) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		// gRPC may read a message after Send has returned.
		message := &weftv1.BackupResponse{Data: slices.Clone(chunk)}
		if err := sendInTime(c.stream.Context(), errStalled, func() error { return c.stream.Send(message) }); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// sendInTime fails with stalled if the caller does not take a message within chunkPatience.
func sendInTime(ctx context.Context, stalled error, send func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, chunkPatience, stalled)
	defer cancel()
	return socket.Send(ctx, send)
}
