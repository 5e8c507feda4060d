package socket

import "context"

// Send gives up on a server's send when ctx ends, and returns the cause. gRPC would wait for
// as long as the caller does not read. The handler must then return, which ends the send.
func Send(ctx context.Context, send func() error) error {
	sent := make(chan error, 1)
	go func() { sent <- send() }()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
