package southbound_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound"
)

// blabbing wants a login, and repeats a wrong one in its refusal.
var blabbing = grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
	if login := fmt.Sprint(call.Header.Get("username"), call.Header.Get("password")); login != "[admin] [s3cret right]" {
		return ctx, status.Errorf(codes.Unauthenticated, "bad login %s, or %q", login, login)
	}
	return ctx, nil
})

func TestLoginIsSentAndNeverRepeated(t *testing.T) {
	for password, want := range map[string]string{"s3cret right": "up", `s3cret "wrong"`: "check username and the password"} {
		for _, protocol := range []models.Protocol{models.GNMI, models.P4Runtime} {
			synctest.Test(t, func(t *testing.T) {
				target := southbound.Target{Username: "admin", Password: func() string { return password }}
				_, events := connectTo(t, curtP4{}, target, southbound.Config{Network: &socket.Memory{}}, blabbing)
				got := nextSession(events, protocol)
				if text := string(got.State) + got.Cause; !strings.Contains(text, want) || strings.Contains(text, "s3cret") {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestClientCertificateAndServerName(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which names example.com
	donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	demanding := &tls.Config{Certificates: donor.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert}
	for want, client := range map[string]*tls.Config{
		"up":              {RootCAs: roots, ServerName: "example.com", Certificates: donor.TLS.Certificates},
		"set server_name": {RootCAs: roots, ServerName: "leaf1.invalid", Certificates: donor.TLS.Certificates},
		"check cert_file": {RootCAs: roots},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, events := connect(t, &socket.Memory{}, client, grpc.Creds(credentials.NewTLS(demanding)))
			// A refusal of the client's certificate races with its first write, which may hide the cause once.
			var got models.Session
			for range 20 {
				if got = nextSession(events, models.P4Runtime); strings.Contains(string(got.State)+got.Cause, want) && (want == "up") == (got.Cause == "") {
					return
				}
			}
			t.Errorf("got %+v, want %s", got, want)
		})
	}
}
