package contract

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/internal/lab/bmv2"
	"github.com/weft-sdn/weft/internal/testbed"
)

// The test binary stands in for a TCP server and client on the lab's hosts.
func TestMain(m *testing.M) {
	if role := os.Getenv("WEFT_TEST_TCP"); role != "" {
		if err := playTCP(role, os.Args[1]); err != nil {
			slog.Error(role, "cause", err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

//nolint:noctx // a process of its own, which the test ends
func playTCP(role, address string) error {
	if role == "send" {
		conn, err := net.DialTimeout("tcp", address, patience)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := io.Copy(conn, os.Stdin); err != nil {
			return err
		}
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(os.Stdout, "\n"); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	return err
}

// runOn runs a command in the network of a BMv2 lab's node.
func runOn(t *testing.T, bed *testbed.Testbed, node string, command *exec.Cmd) error {
	path, err := bed.Namespace(node)
	if err != nil {
		return err
	}
	command.Stderr = t.Output()
	return bmv2.Exec(path, command)
}

// configure runs lines of iproute2 on a node.
func configure(t *testing.T, bed *testbed.Testbed, node string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		words := strings.Fields(line)
		if _, err := exec.LookPath(words[0]); err != nil {
			t.Skipf("SKIPPED: this needs %s, from iproute2", words[0])
		}
		if err := runOn(t, bed, node, exec.CommandContext(t.Context(), words[0], words[1:]...)); err != nil {
			t.Fatalf("%s: %s: %v", node, line, err)
		}
	}
}

// transfer sends data over TCP to a host's address, and fails unless it arrives intact.
func transfer(t *testing.T, bed *testbed.Testbed, from, to, address string) error {
	self := func(role string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), os.Args[0], net.JoinHostPort(address, "5001"))
		command.Env = append(os.Environ(), "WEFT_TEST_TCP="+role)
		return command
	}
	sent := make([]byte, 200_000)
	rand.Read(sent)
	receiver, sender := self("receive"), self("send")
	output, written := io.Pipe()
	receiver.Stdout, sender.Stdin = written, bytes.NewReader(sent)
	go func() { written.CloseWithError(runOn(t, bed, to, receiver)) }()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("listening on %s: %w", to, err)
	}
	go func() {
		if err := runOn(t, bed, from, sender); err != nil {
			written.CloseWithError(err)
		}
	}()
	if got, err := io.ReadAll(output); err != nil || !bytes.Equal(got, sent) {
		return fmt.Errorf("TCP to %s delivered %d of %d bytes: %v", address, len(got), len(sent), err) //nolint:errorlint // err may be nil
	}
	return nil
}
