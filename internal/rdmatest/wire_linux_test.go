package rdmatest

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

const (
	maxFrame = 1 << 16
	// maxWaiting is the room for frames that a guest has yet to take.
	maxWaiting = 1 << 14
	// maxKept bounds the capture, and so tshark's time.
	maxKept = 20_000
)

// A wire joins the guests' NICs to the lab's ports, and watches what passes.
type wire struct {
	// inboxes is complete before the lab starts.
	inboxes map[models.Port]chan []byte

	mu   sync.Mutex
	kept []gopacket.CaptureInfo
	data [][]byte
	// lastSent is when a guest last sent UDP of any sort.
	lastSent time.Time
	// heard has when each address last had a RoCE packet delivered, or was delivered one.
	heardFrom, heardBy map[netip.Addr]time.Time
}

func newWire() *wire {
	return &wire{inboxes: map[models.Port]chan []byte{}, heardFrom: map[netip.Addr]time.Time{}, heardBy: map[netip.Addr]time.Time{}}
}

// capture never waits for a guest, since it runs in the goroutine of a frame's sender.
func (w *wire) capture(at models.Port, data []byte) {
	inbox := w.inboxes[at]
	if inbox == nil {
		return
	}
	data = bytes.Clone(data)
	select {
	case inbox <- data:
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if len(w.kept) < maxKept {
		w.kept, w.data = append(w.kept, gopacket.CaptureInfo{Timestamp: now, CaptureLength: len(data), Length: len(data)}), append(w.data, data)
	}
	if packet, err := frame.Decode(data); err == nil && packet.Flow.Dst.Port() == models.PortRoCE {
		w.heardFrom[packet.Flow.Src.Addr()], w.heardBy[packet.Flow.Dst.Addr()] = now, now
	}
}

// carry moves frames both ways until the test ends.
func (w *wire) carry(t *testing.T, port models.Port, cable net.Conn, send func(models.Port, []byte)) {
	t.Helper()
	var both sync.WaitGroup
	both.Go(func() {
		for {
			select {
			case data := <-w.inboxes[port]:
				_, _ = cable.Write(data) // which fails only when the guest has ended
			case <-t.Context().Done():
				return
			}
		}
	})
	both.Go(func() {
		for buffer := make([]byte, maxFrame); ; {
			n, err := cable.Read(buffer)
			if err != nil {
				return
			}
			if packet, err := frame.Decode(buffer[:n]); err == nil && packet.Flow.Protocol == models.ProtocolUDP {
				w.mu.Lock()
				w.lastSent = time.Now()
				w.mu.Unlock()
			}
			send(port, bytes.Clone(buffer[:n]))
		}
	})
	t.Cleanup(func() {
		cable.Close()
		both.Wait()
	})
}

func (w *wire) silence() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.lastSent)
}

// probing reports whether RoCE has crossed the fabric both from and to an address since then.
func (w *wire) probing(address netip.Addr, since time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.heardFrom[address].After(since) && w.heardBy[address].After(since)
}

// A dissected packet is what tshark makes of one.
type dissected struct {
	src, dst                       netip.Addr
	srcPort, dstPort, dscp, opcode int
	complaint                      string
}

// dissect gives tshark what the fabric has delivered to the guests, and returns the UDP in it.
func (w *wire) dissect(t *testing.T) (packets []dissected) {
	t.Helper()
	var pcap bytes.Buffer
	writer := pcapgo.NewWriter(&pcap)
	must(t, writer.WriteFileHeader(maxFrame, layers.LinkTypeEthernet))
	w.mu.Lock()
	kept, data := w.kept, w.data
	w.mu.Unlock()
	for i, info := range kept {
		must(t, writer.WritePacket(info, data[i]))
	}
	path := filepath.Join(t.ArtifactDir(), "probes.pcap")
	must(t, os.WriteFile(path, pcap.Bytes(), 0o600))

	tshark := exec.CommandContext(t.Context(), "tshark", "-n", "-r", path, "-Y", "udp && !icmp && !icmpv6", "-T", "fields")
	for field := range strings.FieldsSeq("ip.src ipv6.src ip.dst ipv6.dst udp.srcport udp.dstport ip.dsfield.dscp ipv6.tclass.dscp infiniband.bth.opcode _ws.malformed") {
		tshark.Args = append(tshark.Args, "-e", field)
	}
	var complaints bytes.Buffer
	tshark.Stderr = &complaints
	out, err := tshark.Output()
	if err != nil {
		t.Fatalf("tshark: %v\n%s", err, &complaints)
	}
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		if err != nil {
			return -1
		}
		return n
	}
	for line := range strings.Lines(string(out)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		packets = append(packets, dissected{
			src: netip.MustParseAddr(f[0] + f[1]), dst: netip.MustParseAddr(f[2] + f[3]),
			srcPort: number(f[4]), dstPort: number(f[5]), dscp: number(f[6] + f[7]), opcode: number(f[8]), complaint: f[9],
		})
	}
	return packets
}
