package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func whyCommand() *cobra.Command {
	request := &weftv1.WhyRequest{}
	var since, until string
	c := &cobra.Command{
		Use:   "why --hosts LIST",
		Short: "Say whether it was the network: rank what happened on some hosts' paths",
		Example: "  weft why --hosts 'gpu[001-128]' --since 2h\n" +
			"  weft why --hosts \"$SLURM_JOB_NODELIST\" --since 2026-12-25T03:00:00 --until 2026-12-25T04:30:00",
		PreRunE: func(c *cobra.Command, _ []string) (err error) {
			now := time.Now()
			if _, err := names.Expand(request.GetHosts()...); err != nil {
				return fmt.Errorf("--hosts: %w", err)
			}
			if request.Since, err = moment(since, now); err != nil {
				return fmt.Errorf("--since: %w", err)
			}
			if c.Flags().Changed("until") {
				if request.Until, err = moment(until, now); err != nil {
					return fmt.Errorf("--until: %w", err)
				}
			}
			return nil
		},
	}
	c.Flags().StringArrayVar(&request.Hosts, "hosts", nil, "the hosts, as a `list` in Slurm's form: gpu[001-128],login1")
	c.Flags().StringVar(&since, "since", "1h", "the `start`: so long ago (90m, 2h, 3d), or a time (2026-12-25T03:00:00)")
	c.Flags().StringVar(&until, "until", "", "the `end`, in the same form (default now)")
	return showing(c, func(ctx context.Context, a asker) (*weftv1.WhyResponse, error) { return a.api.Why(ctx, request) }, (*page).why)
}

// moment reads a time, which is local unless it has a zone, or a span before now.
func moment(text string, now time.Time) (*timestamppb.Timestamp, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return timestamppb.New(now.Add(-ago)), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return timestamppb.New(now.AddDate(0, 0, -int(days))), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return timestamppb.New(t), nil
		}
	}
	return nil, fmt.Errorf("%q is neither a span such as 2h or 3d, nor a time such as 2026-12-25T03:00:00", text)
}

func (p *page) why(answer *weftv1.WhyResponse) {
	p.line("%s: %s.", strings.ReplaceAll(answer.GetAnswer(), "-", " "), answer.GetReason())
	rows := [][]string{{"INCIDENT", "SIDE", "KIND", "PLACE", "FROM", "FOR", "LOSS", "TRAFFIC"}}
	for _, h := range answer.GetHappenings() {
		lasted := h.GetDuration().AsDuration().Round(10 * time.Millisecond)
		rows = append(rows, []string{
			strings.TrimPrefix(number(h.GetIncident()), "0"), h.GetSide(), h.GetKind(), h.GetPlace(),
			date(h.GetStart()), lasted.String(), percent(h.GetLoss()), percent(h.GetExposure()),
		})
	}
	if len(rows) > 1 {
		p.gap()
		p.table(rows)
	}
	if len(answer.GetGaps()) > 0 {
		p.gap()
		p.line("Not covered:")
	}
	for _, gap := range answer.GetGaps() {
		p.line("  %s", gap)
	}
}
