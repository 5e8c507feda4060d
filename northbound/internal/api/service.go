// Package api answers the calls of weft.v1.WeftService from the core's views.
package api

import (
	"context"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	defaultPageSize = 1000
	maxPageSize     = 10000
)

// Service implements weftv1.WeftServiceServer.
type Service struct {
	weftv1.UnimplementedWeftServiceServer
	Read     func(func(*controller.Core))
	Problems func() []string

	feed feed
}

// GetStatus implements the RPC.
func (s *Service) GetStatus(context.Context, *weftv1.GetStatusRequest) (*weftv1.GetStatusResponse, error) {
	var view models.Status
	s.Read(func(core *controller.Core) { view = core.Status() })
	if s.Problems != nil {
		view.Problems = append(s.Problems(), view.Problems...)
	}
	return fromStatus(view), nil
}

// GetTopology implements the RPC.
func (s *Service) GetTopology(context.Context, *weftv1.GetTopologyRequest) (*weftv1.GetTopologyResponse, error) {
	var view models.Topology
	s.Read(func(core *controller.Core) { view = core.Topology() })
	return fromTopology(view), nil
}

// ListLinks implements the RPC.
func (s *Service) ListLinks(_ context.Context, request *weftv1.ListLinksRequest) (*weftv1.ListLinksResponse, error) {
	var links []models.LinkHealth
	if err := s.readAbout([]string{request.GetNode()}, func(core *controller.Core) { links = core.Links(request.GetNode()) }); err != nil {
		return nil, err
	}
	first, end, next, err := page(request, len(links))
	response := &weftv1.ListLinksResponse{NextPageToken: next}
	for _, link := range links[first:end] {
		response.Links = append(response.Links, fromHealth(link))
	}
	return response, err
}

// ListIncidents implements the RPC. Its page token is an id, so incidents that
// close between two pages hide no others.
func (s *Service) ListIncidents(_ context.Context, request *weftv1.ListIncidentsRequest) (*weftv1.ListIncidentsResponse, error) {
	from, size, err := pageOf(request)
	if err != nil {
		return nil, err
	}
	response := &weftv1.ListIncidentsResponse{}
	for _, incident := range s.incidents() {
		if incident.ID < from || !incident.Open() && !request.GetIncludeClosed() {
			continue
		}
		if len(response.Incidents) == size {
			response.NextPageToken = strconv.FormatUint(incident.ID, 10)
			break
		}
		response.Incidents = append(response.Incidents, fromIncident(incident))
	}
	return response, nil
}

// GetIncident implements the RPC.
func (s *Service) GetIncident(_ context.Context, request *weftv1.GetIncidentRequest) (*weftv1.GetIncidentResponse, error) {
	incidents := s.incidents()
	i := slices.IndexFunc(incidents, func(incident models.Incident) bool { return incident.ID == request.GetId() })
	if i < 0 {
		return nil, status.Errorf(codes.NotFound, "there is no incident %d", request.GetId())
	}
	return &weftv1.GetIncidentResponse{Incident: fromIncident(incidents[i])}, nil
}

func (s *Service) incidents() (incidents []models.Incident) {
	s.Read(func(core *controller.Core) { incidents = core.Incidents() })
	return incidents
}

// ListWeights implements the RPC.
func (s *Service) ListWeights(_ context.Context, request *weftv1.ListWeightsRequest) (*weftv1.ListWeightsResponse, error) {
	filter := controller.WeightsFilter{Switch: request.GetSwitch(), Destination: request.GetDestination(), SteeredOnly: request.GetSteeredOnly()}
	var all []models.Weights
	if err := s.readAbout([]string{filter.Switch, filter.Destination}, func(core *controller.Core) { all = core.Weights(filter) }); err != nil {
		return nil, err
	}
	first, end, next, err := page(request, len(all))
	response := &weftv1.ListWeightsResponse{NextPageToken: next}
	for _, weights := range all[first:end] {
		response.Weights = append(response.Weights, fromWeights(weights))
	}
	return response, err
}

// readAbout refuses a name that the fabric lacks, since an empty answer to a
// misspelt one would look like good news.
func (s *Service) readAbout(nodes []string, read func(*controller.Core)) (err error) {
	s.Read(func(core *controller.Core) {
		for _, node := range nodes {
			if node != "" && !core.Knows(node) {
				err = status.Errorf(codes.NotFound, "the fabric has no switch or host called %q", node)
				return
			}
		}
		read(core)
	})
	return err
}

type pageRequest interface {
	GetPageSize() uint32
	GetPageToken() string
}

func pageOf(request pageRequest) (from uint64, size int, err error) {
	if token := request.GetPageToken(); token != "" {
		if from, err = strconv.ParseUint(token, 10, 64); err != nil {
			return 0, 0, status.Errorf(codes.InvalidArgument, "%q is not a page token that this service gave", token)
		}
	}
	if request.GetPageSize() == 0 {
		return from, defaultPageSize, nil
	}
	return from, int(min(request.GetPageSize(), maxPageSize)), nil
}

// page returns the part of a list that a request asks for.
func page(request pageRequest, length int) (first, end int, next string, err error) {
	from, size, err := pageOf(request)
	first = int(min(from, uint64(length)))
	if end = min(first+size, length); end < length {
		next = strconv.Itoa(end)
	}
	return first, end, next, err
}
