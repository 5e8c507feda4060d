// Package p4rt is the P4Runtime client of one switch. It becomes primary, sees
// to the pipeline, keeps the tables as they are meant to be, and passes on copies.
package p4rt

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound/internal/report"
	"github.com/weft-sdn/weft/southbound/internal/tables"
)

// callTimeout bounds every call, so that a hung switch shows as unreachable.
const callTimeout = 10 * time.Second

// Config says which switch to talk to, and where its news goes.
type Config struct {
	Switch          string
	Peer            socket.Peer
	DeviceID        uint64
	ReplacePipeline bool
	Mirroring       tables.Mirroring
	Events          chan<- models.Event
	Copies          chan<- models.Copy
}

// A Client outlives its sessions, and carries the intent from one to the next.
type Client struct {
	config Config
	intent atomic.Pointer[models.Forwarding]
	wake   chan struct{}
	// election is that of the last session. It is kept while another controller
	// holds a higher one, so that two controllers do not depose each other in turn.
	election *p4.Uint128
	outbid   bool
}

// New returns a client with no intent, which writes nothing.
func New(config Config) *Client {
	return &Client{config: config, wake: make(chan struct{}, 1)}
}

// Apply replaces the intent.
func (c *Client) Apply(forwarding models.Forwarding) {
	c.intent.Store(&forwarding)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// A session is one connection, as primary.
type session struct {
	*Client
	api    p4.P4RuntimeClient
	schema *tables.Schema
	// have is what the switch holds: as last read, with the writes since.
	have            tables.Entries
	malformed, shed atomic.Uint64
}

// Session runs one connection to its end, and reports why it ended.
func (c *Client) Session(ctx context.Context) {
	c.reporter().Ended(ctx, c.run(ctx))
}

func (c *Client) reporter() report.Reporter {
	return report.Reporter{Switch: c.config.Switch, Protocol: models.P4Runtime, Address: c.config.Peer.Address, Events: c.config.Events}
}

func (c *Client) run(ctx context.Context) error {
	conn, err := c.config.Peer.Client()
	if err != nil {
		return err
	}
	defer conn.Close()
	s := &session{Client: c, api: p4.NewP4RuntimeClient(conn)}

	// The pipeline is looked at before arbitration too: Weft must not depose the
	// controller of a switch that it is going to leave alone.
	if _, err := s.inspectPipeline(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	stream, err := s.api.StreamChannel(ctx)
	if err != nil {
		return err
	}
	overdue := time.AfterFunc(callTimeout, cancel)
	err = s.arbitrate(stream)
	if !overdue.Stop() {
		return status.Error(codes.DeadlineExceeded, "no answer to arbitration")
	} else if err != nil {
		return err
	}

	var decoder atomic.Pointer[copyDecoder]
	group.Go(func() error { return s.drain(stream, &decoder) })
	group.Go(func() error {
		info, err := s.ensurePipeline(ctx)
		if err != nil {
			return err
		}
		if s.schema, err = tables.NewSchema(info); err != nil {
			return &report.Failure{State: models.SessionForeignPipeline, Cause: err.Error()}
		}
		decoder.Store(newCopyDecoder(c.config.Switch, info))
		return s.maintain(ctx)
	})
	return group.Wait()
}

// arbitrate bids with the time, because an id that a dying stream still holds
// would end the new one.
func (s *session) arbitrate(stream p4.P4Runtime_StreamChannelClient) error {
	if !s.outbid {
		s.election = &p4.Uint128{Low: max(uint64(time.Now().UnixNano()), s.election.GetLow()+1)}
	}
	s.outbid = false
	// If the stream has ended, Recv says why.
	_ = stream.Send(&p4.StreamMessageRequest{Update: &p4.StreamMessageRequest_Arbitration{
		Arbitration: &p4.MasterArbitrationUpdate{DeviceId: s.config.DeviceID, ElectionId: s.election},
	}})
	for {
		response, err := stream.Recv()
		if status.Code(err) == codes.NotFound {
			return s.wrongDevice(err)
		} else if err != nil {
			return err
		}
		if update := response.GetArbitration(); update != nil {
			return s.checkPrimary(update)
		}
	}
}

func (s *session) checkPrimary(update *p4.MasterArbitrationUpdate) error {
	code := codes.Code(update.GetStatus().GetCode())
	if code == codes.OK {
		return nil
	}
	s.outbid = code == codes.AlreadyExists
	return &report.Failure{State: models.SessionNotPrimary, Cause: fmt.Sprintf(
		"another controller is primary on P4Runtime device id %d, with a higher election id; stop it, and Weft takes over", s.config.DeviceID)}
}

func (s *session) wrongDevice(err error) error {
	return &report.Failure{State: models.SessionWrongDevice, Cause: fmt.Sprintf(
		"%s has no P4Runtime device id %d (%s); check device_id", s.config.Peer.Address, s.config.DeviceID, socket.Cause(err))}
}

// drain never waits for anything but the stream: BMv2 stops forwarding when its
// PacketIns go unread.
func (s *session) drain(stream p4.P4Runtime_StreamChannelClient, decoder *atomic.Pointer[copyDecoder]) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if update := response.GetArbitration(); update != nil {
			if err := s.checkPrimary(update); err != nil {
				return err
			}
		}
		if d := decoder.Load(); d != nil && response.GetPacket() != nil {
			s.pass(d.decode(response.GetPacket()))
		}
	}
}

func (s *session) pass(copied models.Copy, err error) {
	if err != nil {
		s.malformed.Add(1)
		return
	}
	select {
	case s.config.Copies <- copied:
	default:
		s.shed.Add(1)
	}
}
