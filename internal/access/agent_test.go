package access

import (
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// A deaf host has one NIC, which loses every probe. Its agent reports as often as any can.
type deaf struct{}

func (deaf) Name() string                                            { return "deaf" }
func (deaf) Open(string, netip.AddrPort) (transport.Endpoint, error) { return deaf{}, nil }
func (deaf) OpenRoCE(string, netip.Addr) (transport.Endpoint, error) { return nil, transport.ErrNoRDMA }
func (deaf) Examine([]models.NIC) models.Health                      { return models.Health{} }
func (deaf) Traits() transport.Traits                                { return transport.Traits{HopLimit: transport.HopLimit} }
func (deaf) Send(transport.Datagram) (time.Time, error)              { return time.Time{}, nil }
func (deaf) Poll(func(transport.Arrival)) (bool, error)              { return false, nil }
func (deaf) Close() error                                            { return nil }

func (deaf) NICs() ([]models.NIC, error) {
	return []models.NIC{{Name: "eth0", MAC: models.MAC{2, 1}, Addresses: []netip.Prefix{netip.MustParsePrefix("10.1.0.1/24")}}}, nil
}

func TestRealAgentPassesTheGateAndOutlivesItsCertificate(t *testing.T) {
	onRig(t, func(r *rig) {
		const address = "localhost:3"
		events := make(chan models.Event, 1<<14)
		hub := hostprobe.NewHub(models.ProbeSettings{Port: 9602, Timeout: 100 * time.Millisecond}, events)
		listener, err := socket.OrSystem(r.network).Listen(r.Context(), address)
		must(r.T, err)
		r.certify(Request{Holders: []Holder{gpu1}, Until: time.Now().Add(20 * time.Second), Renew: true})
		options, err := r.withCert(gpu1).DialOptions([]string{address})
		must(r.T, err)
		var running sync.WaitGroup
		r.Cleanup(running.Wait)
		running.Go(func() { _ = hub.Serve(r.Context(), listener, r.gate.Agents()...) })
		for _, name := range []string{"gpu1", "gpu2"} {
			agent := hostprobe.Agent{Name: name, Controller: address, DialOptions: options, Transport: deaf{}, Network: r.network, Log: slog.New(slog.DiscardHandler)}
			running.Go(func() { _ = agent.Run(r.Context()) })
		}

		time.Sleep(time.Second)
		r.certify(Request{Holders: []Holder{gpu1}, Until: time.Now().Add(day), Renew: true})
		self := netip.MustParseAddrPort("10.1.0.1:9602")
		hub.Send(models.ProbePlan{Host: "gpu1", Set: []models.Lane{{
			ID: 1, From: models.Port{Node: "gpu1"}, To: models.Port{Node: "gpu1"}, Rate: 1000, Flow: models.Flow{Src: self, Dst: self},
		}}})
		time.Sleep(20 * time.Second)

		story, reports := "", 0
		for len(events) > 0 {
			switch event := (<-events).(type) {
			case models.Registration:
				story += "+" + event.Host.Name
			case models.Departure:
				story += " " + event.Cause + " "
			default:
				reports++
			}
		}
		if want := "+gpu1 the client certificate expired at 2000-01-01T00:00:20Z; renew it +gpu1"; story != want || reports < 1400 {
			r.Errorf("got %q and %d reports", story, reports)
		}
	})
}
