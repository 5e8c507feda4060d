package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/northbound/client"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const askTimeout = 30 * time.Second

// An asker is one run of a command that talks to the controller.
type asker struct {
	api  *client.Client
	args []string
	out  io.Writer
	json bool
}

// asking gives a command the flags that find the controller, and connects it.
func asking(c *cobra.Command, ask func(context.Context, asker) error) *cobra.Command {
	var path, address string
	var a asker
	c.Flags().StringVar(&path, "config", defaultConfig, "find the controller through this config `file`")
	c.Flags().StringVar(&address, "api", "", "the controller's API `address` (default: the config's, or else "+config.DefaultAPI+")")
	c.Flags().BoolVar(&a.json, "json", false, "print JSON")
	c.MarkFlagsMutuallyExclusive("config", "api")
	if c.Args == nil {
		c.Args = cobra.NoArgs
	}
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		if address == "" {
			cfg, err := config.Load(path)
			if errors.Is(err, fs.ErrNotExist) && !c.Flags().Changed("config") {
				cfg.API = config.DefaultAPI
			} else if err != nil {
				return err
			}
			address = cfg.API
		}
		if a.api, err = client.New(address); err != nil {
			return fmt.Errorf("--api: %w", err)
		}
		defer a.api.Close()
		a.args, a.out = args, c.OutOrStdout()
		return inWords(ask(c.Context(), a), address)
	}
	return c
}

func inWords(err error, address string) error {
	if _, fromAPI := status.FromError(err); err == nil || !fromAPI {
		return err
	}
	switch status.Code(err) {
	case codes.Canceled:
		return context.Canceled
	case codes.Unavailable, codes.DeadlineExceeded:
		return fmt.Errorf("no answer from the controller at %s (%s); is weft serve running?", address, socket.Cause(err))
	case codes.Unimplemented:
		return fmt.Errorf("%s does not serve this part of Weft's API; is it the controller's listen.api address?", address)
	default:
		return errors.New(socket.Cause(err))
	}
}

// showing makes a command that fetches one answer and prints it.
func showing[M proto.Message](c *cobra.Command, fetch func(context.Context, asker) (M, error), forPeople func(*page, M)) *cobra.Command {
	return asking(c, func(ctx context.Context, a asker) error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		answer, err := fetch(ctx, a)
		switch {
		case err != nil:
			return err
		case a.json:
			return printProto(a.out, answer, true)
		}
		p := &page{out: a.out}
		forPeople(p, answer)
		return p.err
	})
}

func statusCommand() *cobra.Command {
	return showing(&cobra.Command{Use: "status", Short: "Show the connections to switches and agents, and what is wrong with them"},
		func(ctx context.Context, a asker) (*weftv1.GetStatusResponse, error) { return a.api.Status(ctx) }, (*page).status)
}

func topologyCommand() *cobra.Command {
	return showing(&cobra.Command{Use: "topology", Short: "Show the switches, cables and NICs that were discovered"},
		func(ctx context.Context, a asker) (*weftv1.GetTopologyResponse, error) { return a.api.Topology(ctx) }, (*page).topology)
}

func linksCommand() *cobra.Command {
	c := &cobra.Command{Use: "links [NODE]", Short: "Show the health of every link, or of one node's", Args: cobra.MaximumNArgs(1)}
	return showing(c, func(ctx context.Context, a asker) (*weftv1.ListLinksResponse, error) {
		links, err := a.api.Links(ctx, &weftv1.ListLinksRequest{Node: optional(a.args)})
		return &weftv1.ListLinksResponse{Links: links}, err
	}, (*page).links)
}

func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func weightsCommand() *cobra.Command {
	request := &weftv1.ListWeightsRequest{}
	c := &cobra.Command{Use: "weights [SWITCH]", Short: "Show how switches split the traffic to each leaf", Args: cobra.MaximumNArgs(1)}
	c.Flags().StringVar(&request.Destination, "to", "", "only the weights towards this `leaf`")
	c.Flags().BoolVar(&request.SteeredOnly, "steered", false, "only the weights that differ from an equal split")
	return showing(c, func(ctx context.Context, a asker) (*weftv1.ListWeightsResponse, error) {
		request.Switch = optional(a.args)
		weights, err := a.api.Weights(ctx, request)
		return &weftv1.ListWeightsResponse{Weights: weights}, err
	}, func(p *page, answer *weftv1.ListWeightsResponse) { p.weights(answer.GetWeights()) })
}

func eventsCommand() *cobra.Command {
	c := &cobra.Command{Use: "events", Short: "Follow what the controller notices and does, until interrupted"}
	return asking(c, func(ctx context.Context, a asker) error {
		events, err := a.api.Watch(ctx)
		if err != nil {
			return err
		}
		p := &page{out: a.out}
		for event, err := range events {
			switch {
			case ctx.Err() != nil:
				return nil
			case err != nil:
				return err
			case a.json:
				p.err = printProto(a.out, event, false)
			default:
				p.line("%s  %s", clock(event.GetTime()), event.GetText())
			}
			if p.err != nil {
				break
			}
		}
		return p.err
	})
}
