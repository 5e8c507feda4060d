package failover

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// askPatience keeps a controller that is stuck from delaying the sight of another.
const askPatience = 100 * time.Millisecond

// A replica is one controller, and the network as it sees it.
type replica struct {
	*socket.Memory
	config             config.Config
	witness            *witness
	toEtcd, toSwitches wire
	conn               *grpc.ClientConn

	stop context.CancelCauseFunc
	// ended is nil while it is meant to be down.
	ended chan error
}

func newReplica(cfg config.Config, network *socket.Memory, w *witness) (*replica, error) {
	conn, err := socket.Peer{Network: network, Address: cfg.API}.Client(
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: pollInterval, MaxDelay: pollInterval}, MinConnectTimeout: time.Minute}))
	return &replica{Memory: network, config: cfg, witness: w, conn: conn}, err
}

// Dial implements socket.Network. Only etcd is outside the process.
func (r *replica) Dial(ctx context.Context, address string) (net.Conn, error) {
	switch {
	case slices.Contains(r.config.Etcd.Endpoints, "http://"+address):
		return r.toEtcd.dial(ctx, socket.OrSystem(nil), address)
	case slices.ContainsFunc(r.config.Switches, func(sw config.Switch) bool { return sw.P4Runtime == address }):
		r.witness.dialled(r)
		return r.toSwitches.dial(ctx, r.Memory, address)
	default:
		return r.Memory.Dial(ctx, address)
	}
}

func (r *replica) start(ctx context.Context) {
	ctx, r.stop = context.WithCancelCause(ctx)
	ended := make(chan error, 1)
	r.ended = ended
	go func() { ended <- daemon.Run(ctx, r.config, r, slog.New(slog.DiscardHandler)) }()
}

func (r *replica) crash() error {
	ended := r.ended
	if r.stop(daemon.ErrCrash); ended == nil {
		return nil
	}
	r.ended = nil
	return <-ended
}

// failure is set once, if the controller has ended unasked.
func (r *replica) failure() error {
	select {
	case err := <-r.ended:
		r.ended = nil
		return fmt.Errorf("%s ended: %w", r.config.Etcd.Name, cmp.Or(err, context.Canceled))
	default:
		return nil
	}
}

func (r *replica) close() error {
	defer r.conn.Close()
	defer r.toEtcd.mend()
	defer r.toSwitches.mend()
	return r.crash()
}

// A standing is that of a leader which is primary and converged on every switch.
type standing struct {
	term uint64
	// idle holds the links that it gives no weight.
	idle []models.Link
	// agents counts those that are attached.
	agents int
}

// settled returns a zero for any other controller.
func (r *replica) settled(ctx context.Context) (s standing) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	api := weftv1.NewWeftServiceClient(r.conn)
	weights, err := api.ListWeights(ctx, &weftv1.ListWeightsRequest{})
	if err != nil || len(weights.GetWeights()) == 0 {
		return s
	}
	// This comes second, so that it is those weights which have converged.
	status, _ := api.GetStatus(ctx, &weftv1.GetStatusRequest{})
	if !status.GetConverged() || slices.ContainsFunc(status.GetSwitches(), func(sw *weftv1.SwitchStatus) bool {
		return sw.GetP4Runtime().GetState() != string(models.SessionUp) || !sw.GetProgrammed()
	}) {
		return s
	}
	for _, w := range weights.GetWeights() {
		for _, hop := range w.GetNextHops() {
			if hop.GetWeight() == 0 {
				s.idle = append(s.idle, models.Link{
					From: models.Port{Node: w.GetSwitch(), Name: hop.GetPort()}, To: models.Port{Node: hop.GetTo().GetNode(), Name: hop.GetTo().GetPort()},
				})
			}
		}
	}
	for _, agent := range status.GetAgents() {
		if agent.GetConnected() {
			s.agents++
		}
	}
	s.term = status.GetTerm()
	return s
}
