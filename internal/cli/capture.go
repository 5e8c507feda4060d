package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// A capture is a pcapng file with an interface for each switch port. It grows by whole
// blocks, so it is valid whenever the program ends.
type capture struct {
	file       *os.File
	writer     *pcapgo.NgWriter
	blocks     bytes.Buffer
	interfaces map[string]int
	// frames and bytes are what the file holds.
	frames int
	bytes  int64
}

func newCapture(path string) (*capture, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, errExists(path)
	} else if err != nil {
		return nil, fmt.Errorf("--pcap: %w", err)
	}
	c := &capture{file: file, interfaces: map[string]int{}}
	// The library wants a first interface before any port is known. It gets no frames.
	c.writer, err = pcapgo.NewNgWriterInterface(&c.blocks, pcapgo.NgInterface{Name: "weft", LinkType: layers.LinkTypeEthernet}, pcapgo.NgWriterOptions{
		SectionInfo: pcapgo.NgSectionInfo{Application: "weft trace", Comment: "Times are when the controller took each copy in."},
	})
	if err == nil {
		err = c.add(nil)
	}
	if err != nil {
		return nil, errors.Join(err, c.close(true))
	}
	return c, nil
}

func (c *capture) add(frames []*weftv1.TraceFrame) error {
	for _, frame := range frames {
		if err := c.encode(frame); err != nil {
			return fmt.Errorf("--pcap: %w", err)
		}
	}
	if err := c.writer.Flush(); err != nil {
		return fmt.Errorf("--pcap: %w", err)
	}
	n, err := c.blocks.WriteTo(c.file)
	if err != nil {
		return errors.Join(fmt.Errorf("--pcap: %w", err), c.file.Truncate(c.bytes))
	}
	c.frames, c.bytes = c.frames+len(frames), c.bytes+n
	return nil
}

func (c *capture) encode(frame *weftv1.TraceFrame) (err error) {
	name := names.Printable(port(frame.GetPort()))
	index, known := c.interfaces[name]
	if !known {
		if index, err = c.writer.AddInterface(pcapgo.NgInterface{Name: name, LinkType: layers.LinkTypeEthernet}); err != nil {
			return err
		}
		c.interfaces[name] = index
	}
	comment, direction := fmt.Sprintf("packet %d", frame.GetPacket()), pcapgo.NgEpbFlagDirectionOutbound
	if cause := frame.GetDropped(); cause != "" {
		comment, direction = comment+", dropped: "+names.Printable(cause), pcapgo.NgEpbFlagDirectionInbound
	}
	data := frame.GetData()
	return c.writer.WritePacketWithOptions(
		gopacket.CaptureInfo{Timestamp: frame.GetTime().AsTime(), InterfaceIndex: index, CaptureLength: len(data), Length: max(len(data), int(frame.GetLength()))},
		data, pcapgo.NgPacketOptions{Comments: []string{comment}, Flags: &pcapgo.NgEpbFlags{Direction: direction}})
}

// close removes the empty file of a trace that failed, which would be in the way of the next try.
func (c *capture) close(failed bool) error {
	err := c.file.Close()
	if failed && c.frames == 0 {
		err = cmp.Or(err, os.Remove(c.file.Name()))
	}
	return err
}

func (c *capture) String() string {
	return fmt.Sprintf("Wrote %s to %s.", names.Count(c.frames, "frame", "frames"), c.file.Name())
}
