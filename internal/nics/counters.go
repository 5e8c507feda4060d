package nics

import (
	"github.com/Mellanox/rdmamap"

	"github.com/weft-sdn/weft/models"
)

// total returns where a hardware counter is added up, or nil. No two drivers use one
// name for different things.
func total(c *models.RDMACounters, name string) *uint64 {
	switch name {
	case "local_ack_timeout_err", "roce_adp_retrans", // mlx5
		"completer_retry_err", // Soft-RoCE
		"to_retransmits":      // bnxt_re
		return &c.Retransmits
	case "packet_seq_err", "out_of_sequence", "implied_nak_seq_err", // mlx5
		"rcvd_seq_err", "out_of_seq_request", // Soft-RoCE
		"seq_err_naks_rcvd", "oos_drop_count": // bnxt_re
		return &c.SequenceErrors
	case "np_cnp_sent", "rp_cnp_handled", // mlx5
		"tx_cnp_pkts", "rx_cnp_pkts", // bnxt_re
		"cnpSent", "cnpHandled": // irdma
		return &c.CongestionNotices
	}
	return nil
}

// readCounters returns those of a port's counters that matter and can be read.
func readCounters(p Port) map[string]uint64 {
	values := map[string]uint64{}
	entries, _ := rdmamap.GetRdmaSysfsHwStats(p.Device, p.Number)
	for _, entry := range entries {
		if total(new(models.RDMACounters), entry.Name) == nil {
			continue
		}
		value, ok := entry.Value, true
		if value == 0 {
			// So rdmamap reads a failure too. As a first reading, that would make the next a jump.
			value, ok = p.dir().in(rdmamap.RdmaHwCountersDir).count(entry.Name)
		}
		if ok {
			values[entry.Name] = value
		}
	}
	return values
}

// A meter holds the last readings of some counters.
type meter map[string]uint64

// rise returns how much a counter has grown. A first reading is no growth, and neither is
// a fall, which is a reset. A fall to zero may also be a driver's failure, so the old
// reading stands until another comes.
func (m meter) rise(name string, value uint64) uint64 {
	last, known := m[name]
	if !known || value > 0 {
		m[name] = value
	}
	if !known || value < last {
		return 0
	}
	return value - last
}
