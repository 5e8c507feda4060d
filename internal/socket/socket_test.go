package socket

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestListenTakesOverOnlyAnAbandonedSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // keeps the paths short
	listen := func(name string) (net.Listener, error) { return OrSystem(nil).Listen(t.Context(), "unix:"+name) }
	first, err := listen("s")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := listen("s"); err == nil {
		t.Error("took a socket that is in use")
	}
	if unix, ok := first.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
	}
	_ = first.Close()
	if second, err := listen("s"); err != nil {
		t.Errorf("after a crash: %v", err)
	} else {
		_ = second.Close()
	}

	file := filepath.Join(".", "notes")
	if err := os.WriteFile(file, []byte("keep"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := listen(file); err == nil {
		t.Error("replaced a file")
	}
}

func TestRedialBacksOffAndStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const longest = 2 * time.Second
		ctx, cancel := context.WithCancel(t.Context())
		var pauses []time.Duration
		ended := time.Now()
		Redial(ctx, longest, func(context.Context) {
			switch pauses = append(pauses, time.Since(ended)); len(pauses) {
			case 10:
				time.Sleep(time.Minute)
			case 11:
				cancel()
			}
			ended = time.Now()
		})
		if pauses[1] > firstRetry || pauses[9] < longest/2 || pauses[9] > longest || pauses[10] > firstRetry {
			t.Errorf("paused for %v", pauses)
		}
	})
}
