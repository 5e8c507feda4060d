// Package northbound serves people and programs. Its gRPC API is weftv1, and
// package client is the easy way to call it from Go.
package northbound

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/internal/api"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// maxRequestBytes has room for the names of all the hosts of a large job.
const maxRequestBytes = 1 << 20

// A Source is what a Server shows.
type Source struct {
	// Read calls its argument while nothing else uses the core.
	Read func(func(*controller.Core))
	// Problems lists what is wrong outside the core, such as a failing store.
	Problems func() []string
}

// A Server serves the API, with gRPC's reflection and health services.
type Server struct{ service *api.Service }

// NewServer returns a server that is not yet listening.
func NewServer(source Source) *Server {
	return &Server{service: &api.Service{Read: source.Read, Problems: source.Problems}}
}

// Serve answers calls until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes), grpc.WaitForHandlers(true))
	weftv1.RegisterWeftServiceServer(server, s.service)
	checks := health.NewServer()
	checks.SetServingStatus(weftv1.WeftService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	return socket.Serve(ctx, server, listener)
}

// Publish sends news to everyone who watches. It never waits for them.
func (s *Server) Publish(news models.News) { s.service.Publish(news) }
