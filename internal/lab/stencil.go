package lab

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	ethernetBytes = 14

	// A stream's packet ends in a stamp: the stream's number, a serial number, and the complement
	// of that. The last two cancel out in a checksum, which so holds for every serial number.
	stampBytes = 12
	// leastData keeps the stamp clear of what a Flip strikes, and the frame free of padding.
	leastData = stampBytes + 6
)

// stencils hold a frame for each of a stream's sizes.
type stencils [][]byte

func cutStencils(s Stream, from models.MAC, number uint32) (stencils, error) {
	bare, err := s.encode(from, make([]byte, leastData))
	if err != nil {
		return nil, err
	}
	least := len(bare) - ethernetBytes
	frames := make(stencils, len(s.Sizes))
	for i, size := range s.Sizes {
		if size < least || size > blueprint.MTU {
			return nil, fmt.Errorf("--size must be from %d to %d bytes for such packets, not %d", least, blueprint.MTU, size)
		}
		data := make([]byte, leastData+size-least)
		binary.BigEndian.PutUint32(data[len(data)-stampBytes:], number)
		stamp(data, 0)
		if frames[i], err = s.encode(from, data); err != nil {
			return nil, err
		}
	}
	return frames, nil
}

func (s stencils) print(serial uint32) []byte {
	data := bytes.Clone(s[serial%uint32(len(s))])
	stamp(data, serial)
	return data
}

func stamp(data []byte, serial uint32) {
	binary.BigEndian.PutUint64(data[len(data)-8:], uint64(serial)<<32|uint64(^serial))
}

func readStamp(data []byte) (number, serial uint32, stamped bool) {
	if len(data) < ethernetBytes+stampBytes {
		return 0, 0, false
	}
	stamp := data[len(data)-stampBytes:]
	serial = binary.BigEndian.Uint32(stamp[4:])
	return binary.BigEndian.Uint32(stamp), serial, binary.BigEndian.Uint32(stamp[8:]) == ^serial
}

// samePacket overlooks what routing changes. It writes over those bytes of the frame that was sent.
func samePacket(sent, arrived []byte) bool {
	if len(sent) != len(arrived) {
		return false
	}
	sent, arrived = sent[ethernetBytes:], arrived[ethernetBytes:]
	if sent[0]>>4 == 4 {
		sent[8], sent[10], sent[11] = arrived[8], arrived[10], arrived[11]
	} else {
		sent[7] = arrived[7]
	}
	return bytes.Equal(sent, arrived)
}

func (s Stream) encode(from models.MAC, data []byte) ([]byte, error) {
	const vniIsValid, sendOnly, defaultPartition = 0x08, 0x04, 0xffff
	switch {
	case s.VNI.Set:
		inner, err := encodeFlow(frame.Packet{SrcMAC: from, DstMAC: blueprint.AnyGateway(), Flow: s.Inner, HopLimit: 64, Payload: data})
		if err != nil {
			return nil, err
		}
		data = append(binary.BigEndian.AppendUint64(nil, vniIsValid<<56|uint64(s.VNI.Number)<<8), inner...)
	case s.QueuePair.Set:
		header := binary.BigEndian.AppendUint64(nil, sendOnly<<56|defaultPartition<<32|uint64(s.QueuePair.Number))
		data = append(binary.BigEndian.AppendUint32(header, 0), data...)
	}
	return encodeFlow(frame.Packet{SrcMAC: from, DstMAC: blueprint.AnyGateway(), Flow: s.Flow, DSCP: s.DSCP, HopLimit: s.TTL, Payload: data})
}

// encodeFlow makes a TCP segment by putting another header on the IP packet of a UDP one.
func encodeFlow(p frame.Packet) ([]byte, error) {
	udp, err := p.EncodeUDP()
	if err != nil || p.Flow.Protocol != models.ProtocolTCP {
		return udp, err
	}
	decoded := gopacket.NewPacket(udp, layers.LayerTypeEthernet, gopacket.Lazy)
	ethernet, _ := decoded.LinkLayer().(gopacket.SerializableLayer)
	var ip gopacket.SerializableLayer
	switch header := decoded.NetworkLayer().(type) {
	case *layers.IPv4:
		header.Protocol, ip = layers.IPProtocolTCP, header
	case *layers.IPv6:
		header.NextHeader, ip = layers.IPProtocolTCP, header
	}
	tcp := &layers.TCP{SrcPort: layers.TCPPort(p.Flow.Src.Port()), DstPort: layers.TCPPort(p.Flow.Dst.Port()), ACK: true, Window: blueprint.StreamWindow}
	if err := tcp.SetNetworkLayerForChecksum(decoded.NetworkLayer()); err != nil {
		return nil, err
	}
	return frame.Serialise(ethernet, ip, tcp, gopacket.Payload(p.Payload))
}
