package client

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const pollPause = 250 * time.Millisecond

// WaitDrained returns once a hold's traffic has gone. It fails if the hold is in use
// or has been released, and otherwise waits, across restarts, until ctx ends. With an
// error comes the hold as it was last seen, if it was.
func (c *Client) WaitDrained(ctx context.Context, id uint64) (*weftv1.Hold, error) {
	hold, err := c.wait(ctx, id, models.HoldDrained, models.HoldInUse, models.HoldReturning, models.HoldEnded)
	switch state := models.HoldState(hold.GetState()); {
	case err != nil || state == models.HoldDrained:
		return hold, err
	case state == models.HoldInUse:
		return hold, status.Errorf(codes.FailedPrecondition, "hold %d still carries traffic, because every other way has failed", id)
	default:
		return hold, status.Errorf(codes.FailedPrecondition, "hold %d has been released, so it keeps no traffic away", id)
	}
}

// WaitEnded returns once a hold keeps nothing out of use. It waits as WaitDrained does.
func (c *Client) WaitEnded(ctx context.Context, id uint64) (*weftv1.Hold, error) {
	return c.wait(ctx, id, models.HoldEnded)
}

func (c *Client) wait(ctx context.Context, id uint64, states ...models.HoldState) (last *weftv1.Hold, _ error) {
	for {
		hold, err := c.Hold(ctx, id)
		if err == nil {
			if last = hold; slices.Contains(states, models.HoldState(hold.GetState())) {
				return hold, nil
			}
		} else if !passing(err) {
			return last, err
		}
		if err := sleep(ctx, pollPause); err != nil {
			return last, err
		}
	}
}

// passing reports whether the same call may succeed in a while.
func passing(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.ResourceExhausted
}
