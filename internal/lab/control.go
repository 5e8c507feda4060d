package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// The commands that act on a running lab connect to it, write one order as JSON
// and read one answer.

type order struct {
	Verb    string `json:"verb"`
	From    string `json:"from"`
	To      string `json:"to"`
	Node    string `json:"node"`
	Fault   Fault  `json:"fault"`
	Packets int    `json:"packets"`
}

type answer struct {
	Error     string `json:"error"`
	Link      string `json:"link"`
	Count     Count  `json:"count"`
	Namespace string `json:"namespace"`
}

const maxOrderBytes = 1 << 16

func (l *Lab) serveControl(ctx context.Context) error {
	address := l.socket("lab")
	listener, err := socket.OrSystem(l.options.Network).Listen(ctx, address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	l.group.Go(func() error {
		var callers sync.WaitGroup
		defer callers.Wait()
		for {
			conn, err := listener.Accept()
			if ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			callers.Go(func() { l.attend(ctx, conn) })
		}
	})
	return os.WriteFile(filepath.Join(l.options.Dir, controlName), []byte(address), 0o600)
}

func (l *Lab) attend(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var o order
	if json.NewDecoder(io.LimitReader(conn, maxOrderBytes)).Decode(&o) != nil {
		return
	}
	go func() { // a caller that hangs up wants no more traffic sent
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	a, err := l.obey(ctx, o)
	if err != nil {
		a.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(a) // it fails only if nobody is listening
}

func (l *Lab) obey(ctx context.Context, o order) (a answer, err error) {
	switch o.Verb {
	case "ping":
	case "fault":
		var link models.Link
		if link, err = l.Find(o.From, o.To); err == nil {
			a.Link, err = link.String(), l.Inject(link, o.Fault)
		}
	case "clear":
		err = l.Clear()
	case "reboot":
		err = l.Reboot(ctx, o.Node)
	case "check":
		a.Count, err = l.Check(ctx, o.Packets)
	case "namespace":
		a.Namespace, err = l.Namespace(o.Node)
	default:
		err = fmt.Errorf("this lab does not know how to %q", o.Verb)
	}
	return a, err
}

// Namespace returns the path of a node's network namespace.
func (l *Lab) Namespace(node string) (string, error) {
	plane, ok := l.plane.(interface {
		Namespace(node string) (string, bool)
	})
	if !ok {
		return "", errors.New("emulated nodes cannot run programs; start the lab with --dataplane bmv2")
	}
	path, ok := plane.Namespace(node)
	if !ok {
		return "", fmt.Errorf("the lab has no node %q", node)
	}
	return path, nil
}

// A Remote gives orders to a lab that another process runs.
type Remote struct {
	dir, address string
	network      socket.Network
}

// Connect finds the lab in a folder.
func Connect(dir string, network socket.Network) (*Remote, error) {
	address, err := os.ReadFile(filepath.Join(dir, controlName))
	r := &Remote{dir: dir, address: string(address), network: socket.OrSystem(network)}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, r.absent()
	}
	return r, err
}

func (r *Remote) absent() error {
	return fmt.Errorf("no lab is running in %s; start one with: weft lab up --dir %s", r.dir, r.dir)
}

func (r *Remote) call(ctx context.Context, o order) (answer, error) {
	conn, err := r.network.Dial(ctx, r.address)
	if errors.Is(err, fs.ErrPermission) {
		return answer{}, fmt.Errorf("the lab in %s belongs to another user: %w", r.dir, err)
	} else if err != nil {
		return answer{}, r.absent()
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var a answer
	if err = json.NewEncoder(conn).Encode(o); err == nil {
		err = json.NewDecoder(conn).Decode(&a)
	}
	switch {
	case ctx.Err() != nil:
		return a, ctx.Err()
	case err != nil:
		return a, fmt.Errorf("the lab in %s stopped before it answered: %w", r.dir, err)
	case a.Error != "":
		return a, errors.New(a.Error)
	}
	return a, nil
}

func (r *Remote) ping(ctx context.Context) error {
	_, err := r.call(ctx, order{Verb: "ping"})
	return err
}

// Inject is Lab.Find and Lab.Inject. It returns the link's full name.
func (r *Remote) Inject(ctx context.Context, from, to string, fault Fault) (string, error) {
	a, err := r.call(ctx, order{Verb: "fault", From: from, To: to, Fault: fault})
	return a.Link, err
}

// Clear is Lab.Clear.
func (r *Remote) Clear(ctx context.Context) error {
	_, err := r.call(ctx, order{Verb: "clear"})
	return err
}

// Reboot is Lab.Reboot.
func (r *Remote) Reboot(ctx context.Context, name string) error {
	_, err := r.call(ctx, order{Verb: "reboot", Node: name})
	return err
}

// Check is Lab.Check.
func (r *Remote) Check(ctx context.Context, packets int) (Count, error) {
	a, err := r.call(ctx, order{Verb: "check", Packets: packets})
	return a.Count, err
}

// Namespace is Lab.Namespace.
func (r *Remote) Namespace(ctx context.Context, node string) (string, error) {
	a, err := r.call(ctx, order{Verb: "namespace", Node: node})
	return a.Namespace, err
}
