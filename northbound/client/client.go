// Package client calls a Weft controller's API, and joins its pages.
package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// A Client talks to one controller. It is safe for concurrent use, and its
// errors carry gRPC status codes.
type Client struct {
	conn *grpc.ClientConn
	api  weftv1.WeftServiceClient
}

// New returns a client for the API at "host:port", or at "unix:" and a path. It
// connects on first use, in plaintext unless the options say otherwise.
func New(address string, options ...grpc.DialOption) (*Client, error) {
	if err := socket.Check(address); err != nil {
		return nil, err
	}
	conn, err := socket.Peer{Address: address}.Client(options...)
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, api: weftv1.NewWeftServiceClient(conn)}, nil
}

// Close ends the connection and every watch.
func (c *Client) Close() error { return c.conn.Close() }

// Status returns the state of the connections to switches and agents.
func (c *Client) Status(ctx context.Context) (*weftv1.GetStatusResponse, error) {
	return c.api.GetStatus(ctx, &weftv1.GetStatusRequest{})
}

// Topology returns the switches, hosts and cables.
func (c *Client) Topology(ctx context.Context) (*weftv1.GetTopologyResponse, error) {
	return c.api.GetTopology(ctx, &weftv1.GetTopologyRequest{})
}

// Links returns the health of the links that the request selects; nil selects all.
func (c *Client) Links(ctx context.Context, request *weftv1.ListLinksRequest) ([]*weftv1.LinkHealth, error) {
	return allPages(func(token string) ([]*weftv1.LinkHealth, string, error) {
		next := &weftv1.ListLinksRequest{}
		proto.Merge(next, request)
		next.PageToken = token
		page, err := c.api.ListLinks(ctx, next)
		return page.GetLinks(), page.GetNextPageToken(), err
	})
}

// Incidents returns the incidents that the request selects; nil selects the open ones.
func (c *Client) Incidents(ctx context.Context, request *weftv1.ListIncidentsRequest) ([]*weftv1.Incident, error) {
	return allPages(func(token string) ([]*weftv1.Incident, string, error) {
		next := &weftv1.ListIncidentsRequest{}
		proto.Merge(next, request)
		next.PageToken = token
		page, err := c.api.ListIncidents(ctx, next)
		return page.GetIncidents(), page.GetNextPageToken(), err
	})
}

// Incident returns one incident, open or closed.
func (c *Client) Incident(ctx context.Context, id uint64) (*weftv1.Incident, error) {
	response, err := c.api.GetIncident(ctx, &weftv1.GetIncidentRequest{Id: id})
	return response.GetIncident(), err
}

// Coverage returns what the probes watch, with all the gaps.
func (c *Client) Coverage(ctx context.Context) (coverage *weftv1.GetCoverageResponse, err error) {
	gaps, err := allPages(func(token string) ([]*weftv1.Gap, string, error) {
		coverage, err = c.api.GetCoverage(ctx, &weftv1.GetCoverageRequest{PageToken: token})
		return coverage.GetGaps(), coverage.GetNextPageToken(), err
	})
	if err != nil {
		return nil, err
	}
	coverage.Gaps = gaps
	return coverage, nil
}

// Why says whether it was the network that troubled some hosts.
func (c *Client) Why(ctx context.Context, request *weftv1.WhyRequest) (*weftv1.WhyResponse, error) {
	return c.api.Why(ctx, request)
}

// Weights returns the weights that the request selects; nil selects all.
func (c *Client) Weights(ctx context.Context, request *weftv1.ListWeightsRequest) ([]*weftv1.Weights, error) {
	return allPages(func(token string) ([]*weftv1.Weights, string, error) {
		next := &weftv1.ListWeightsRequest{}
		proto.Merge(next, request)
		next.PageToken = token
		page, err := c.api.ListWeights(ctx, next)
		return page.GetWeights(), page.GetNextPageToken(), err
	})
}

func allPages[T proto.Message](fetch func(token string) ([]T, string, error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		items, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		if all, token = append(all, items...), next; token == "" {
			return all, nil
		}
	}
}

// Watch returns once the controller is sending events, so nothing that happens
// after that is missed. The sequence ends with an error, at the latest when ctx
// does; cancel ctx to release the watch.
func (c *Client) Watch(ctx context.Context) (iter.Seq2[*weftv1.Event, error], error) {
	stream, err := c.api.WatchEvents(ctx, &weftv1.WatchEventsRequest{})
	if err != nil {
		return nil, err
	}
	if _, err := stream.Header(); err != nil {
		return nil, err
	}
	return func(yield func(*weftv1.Event, error) bool) {
		for {
			response, err := stream.Recv()
			if !yield(response.GetEvent(), err) || err != nil {
				return
			}
		}
	}, nil
}
