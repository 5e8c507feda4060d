package southbound_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/openconfig/gnmi/proto/gnmi"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
	"github.com/weft-sdn/weft/southbound"
)

// A curt switch does what BMv2 never does: it syncs and then falls silent, and
// fails every write without saying which update was wrong.
type curtGNMI struct{ gnmi.UnimplementedGNMIServer }

func (curtGNMI) Subscribe(stream gnmi.GNMI_SubscribeServer) error {
	err := stream.Send(&gnmi.SubscribeResponse{Response: &gnmi.SubscribeResponse_SyncResponse{SyncResponse: true}})
	<-stream.Context().Done()
	return err
}

type curtP4 struct {
	p4.UnimplementedP4RuntimeServer
}

func (curtP4) GetForwardingPipelineConfig(context.Context, *p4.GetForwardingPipelineConfigRequest) (*p4.GetForwardingPipelineConfigResponse, error) {
	config, err := pipeline.Config()
	return &p4.GetForwardingPipelineConfigResponse{Config: config}, err
}

func (curtP4) StreamChannel(stream p4.P4Runtime_StreamChannelServer) error {
	err := stream.Send(&p4.StreamMessageResponse{Update: &p4.StreamMessageResponse_Arbitration{Arbitration: &p4.MasterArbitrationUpdate{}}})
	<-stream.Context().Done()
	return err
}

func (curtP4) Read(*p4.ReadRequest, p4.P4Runtime_ReadServer) error { return nil }

func (curtP4) Write(context.Context, *p4.WriteRequest) (*p4.WriteResponse, error) {
	return nil, status.Error(codes.Unknown, "no")
}

// connect runs Weft's client against a curt switch until the test ends.
func connect(t *testing.T, network socket.Network, secure *tls.Config, options ...grpc.ServerOption) (*southbound.Switch, <-chan models.Event) {
	t.Helper()
	return connectTo(t, curtP4{}, southbound.Target{TLS: secure}, southbound.Config{Network: network}, options...)
}

func connectTo(t *testing.T, device p4.P4RuntimeServer, target southbound.Target, config southbound.Config, options ...grpc.ServerOption) (*southbound.Switch, <-chan models.Event) {
	t.Helper()
	listener, err := socket.OrSystem(config.Network).Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	gnmi.RegisterGNMIServer(server, curtGNMI{})
	p4.RegisterP4RuntimeServer(server, device)
	events, address := make(chan models.Event), listener.Addr().String()
	target.Name, target.GNMI, target.P4Runtime, config.Events = "leaf1", address, address, events
	sw := southbound.New(target, config)
	var running sync.WaitGroup
	running.Go(func() { _ = socket.Serve(t.Context(), server, listener) })
	running.Go(func() { sw.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return sw, events
}

func nextSession(events <-chan models.Event, protocol models.Protocol) models.Session {
	for {
		if session, ok := (<-events).(models.Session); ok && session.Protocol == protocol {
			return session
		}
	}
}

func TestSilentStreamIsGivenUpAndOpenedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, events := connect(t, &socket.Memory{}, nil)
		for _, want := range []string{"up", "unreachable: gNMI at 127.0.0.1:1: silent for 15s", "up"} {
			if got := nextSession(events, models.GNMI); !strings.HasPrefix(string(got.State)+": "+got.Cause, want) {
				t.Fatalf("got %+v, want %s", got, want)
			}
		}
	})
}

func TestFailedBatchWithNoDetailsCountsAsAllFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sw, events := connect(t, &socket.Memory{}, nil)
		sw.Apply(models.Forwarding{Switch: "leaf1", Revision: 1})
		for event := range events {
			if written, ok := event.(models.Written); ok {
				if written.Updates != 0 || !strings.Contains(written.Failure, "the switch did not say where") {
					t.Errorf("got %+v", written)
				}
				return
			}
		}
	})
}

func TestCertificatesAreVerified(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	donor.Close()
	trusting := x509.NewCertPool()
	trusting.AddCert(donor.Certificate())
	for want, roots := range map[string]*x509.CertPool{"up": trusting, "check ca_file": x509.NewCertPool()} {
		t.Run(want, func(t *testing.T) {
			_, events := connect(t, nil, &tls.Config{RootCAs: roots}, grpc.Creds(credentials.NewServerTLSFromCert(&donor.TLS.Certificates[0])))
			if got := nextSession(events, models.P4Runtime); !strings.HasSuffix(string(got.State)+got.Cause, want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}
