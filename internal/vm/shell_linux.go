package vm

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

// A Result is how a script ended.
type Result struct {
	Output string // standard output and error together, in whole lines
	Status int
}

// Run runs a script as root in busybox's sh. Several can run at once. A status other than 0 is no
// error. If ctx or the guest ends first, the result has the output so far, and the script is not
// stopped. What a script leaves running must have its output redirected, or Run waits for it.
func (m *Machine) Run(ctx context.Context, script string) (Result, error) {
	return m.shell.run(ctx, script)
}

// A shell speaks to init.sh over the control port.
type shell struct {
	port io.ReadWriteCloser
	gone chan struct{}

	mu   sync.Mutex
	last int
	jobs map[string]*job
}

type job struct {
	output transcript
	status chan int
}

func newShell(port io.ReadWriteCloser) *shell {
	s := &shell{port: port, gone: make(chan struct{}), jobs: map[string]*job{}}
	go s.listen()
	return s
}

// busybox's sh prefers its own ip to the one on the PATH.
const prelude = "alias ip=/usr/local/bin/ip\n"

func (s *shell) run(ctx context.Context, script string) (Result, error) {
	j := &job{status: make(chan int, 1)}
	s.mu.Lock()
	s.last++
	id := strconv.Itoa(s.last)
	s.jobs[id] = j
	s.mu.Unlock()

	if _, err := fmt.Fprintln(s.port, id, base64.StdEncoding.EncodeToString([]byte(prelude+script))); err != nil {
		return Result{}, fmt.Errorf("the guest has ended: %w", err)
	}
	select {
	case status := <-j.status:
		return Result{Output: j.output.String(), Status: status}, nil
	case <-s.gone:
		return Result{Output: j.output.String()}, errors.New("the guest has ended; see its console")
	case <-ctx.Done():
		return Result{Output: j.output.String()}, context.Cause(ctx)
	}
}

func (s *shell) listen() {
	defer close(s.gone)
	for lines := bufio.NewReader(s.port); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		id, rest, _ := strings.Cut(line, " ")
		mark, text, _ := strings.Cut(rest, " ")
		s.mu.Lock()
		if j := s.jobs[id]; j != nil && mark == ">" {
			fmt.Fprint(&j.output, text)
		} else if status, err := strconv.Atoi(strings.TrimSpace(text)); j != nil && err == nil {
			j.status <- status
			delete(s.jobs, id)
		}
		s.mu.Unlock()
	}
}
