package socket

import "context"

type hostKey struct{}

// WithHost notes on a call's context that its caller has proved to be the agent of a host.
func WithHost(ctx context.Context, host string) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostOf returns that host. Where agents need prove nothing, there is none.
func HostOf(ctx context.Context) (host string, proved bool) {
	host, proved = ctx.Value(hostKey{}).(string)
	return host, proved
}
