package emulator

// This file follows trace.p4, and the ingress of mirror.p4.

const (
	traceTasks = 4

	tagLive     = 0x06
	tagInjected = 0x0a

	serialBits = 20
)

// registers are those of WeftColour.
type registers struct {
	spending [traceTasks]struct{ run, spent uint64 }
	serial   uint32
}

// A tag is what a packet's source MAC says between two switches.
type tag struct {
	injected bool
	// counted and copied have a bit for each task.
	counted, copied uint8
	packet          uint32
}

func readTag(mac []byte) tag {
	if mac[0] != tagLive && mac[0] != tagInjected {
		return tag{}
	}
	return tag{injected: mac[0] == tagInjected, counted: mac[1] >> 4, copied: mac[1] & 0xf, packet: uint32(number(mac[2:6]))}
}

func (t tag) tagged() bool { return t.counted != 0 || t.injected }

func (t tag) mac() []byte {
	kind := byte(tagLive)
	if t.injected {
		kind = tagInjected
	}
	return append([]byte{kind, t.counted<<4 | t.copied}, be32(t.packet)...)
}

func (p *program) colour(m *metadata, sourceMAC []byte) {
	if p.lookup("weft_trunk", be16(m.in)) != nil {
		m.tag = readTag(sourceMAC)
	} else if !m.probe {
		p.take(m)
	}
	m.odd = m.dscp&m.periodMask != 0
}

// take is WEFT_TAKE for each task.
func (p *program) take(m *metadata) {
	var colour uint8
	var origin uint32
	for task, table := range [traceTasks]string{"weft_task0", "weft_task1", "weft_task2", "weft_task3"} {
		asked := p.filter(table, m)
		if asked == nil {
			continue
		}
		bit, paint := m.periodMask, m.periodMask*uint8(asked.number("odd"))
		if asked.name == "weft_sample" {
			bit, paint, origin = m.mirrorMask, m.mirrorMask, uint32(asked.number("first"))
		}
		paced, budget := p.meter("weft_pace", uint64(task)).green(m.now, 1), asked.number("budget")
		switch {
		case m.dscp&bit != 0:
			if paced {
				m.clashed |= 1 << task
			}
		case budget == 0:
			m.counted, colour = m.counted|1<<task, colour|paint
		case paced && p.spend(task, asked.number("run"), budget):
			m.counted, m.copied, colour = m.counted|1<<task, m.copied|1<<task, colour|paint
		}
	}
	m.dscp |= colour
	if m.copied != 0 {
		m.packet = origin<<serialBits | p.serial
		p.serial = (p.serial + 1) % (1 << serialBits)
	}
}

func (r *registers) spend(task int, run, budget uint64) bool {
	cell := &r.spending[task]
	if cell.run != run {
		cell.run, cell.spent = run, 0
	}
	if cell.spent >= budget {
		return false
	}
	cell.spent++
	return true
}

func (p *program) watch(m *metadata) {
	switch {
	case m.clashed != 0 || m.copied != 0 && m.drop != 0:
		m.watched = true
	case m.counted != 0:
		for task := range uint64(traceTasks) {
			if m.copied>>task&1 != 0 && p.meter("weft_copies", 1+task).green(m.now, 1) {
				m.watched = true
			}
		}
	case !m.injected && p.lookup("weft_mirror", []byte{m.dscp}, m.flow) != nil:
		m.watched = p.meter("weft_copies", 0).green(m.now, 1)
	}
	m.watched = m.watched || m.among != 0
}

// tally is WeftTally, up to the change of the headers.
func (p *program) tally(m *metadata) {
	p.count("weft_received", m, m.in)
	if m.drop != 0 {
		return
	}
	p.count("weft_queued", m, m.port)
	if m.rule == ruleHost && m.copied != 0 {
		m.dscp &^= m.mirrorMask
	}
	if m.rule == ruleHost && m.counted != m.copied {
		m.dscp &^= m.periodMask
	}
}

// count is WEFT_COUNT.
func (p *program) count(counter string, m *metadata, port uint64) {
	const periodBit, taskShift = 1 << 9, 10
	if m.odd {
		port |= periodBit
	}
	for task := range uint64(traceTasks) {
		if m.counted>>task&1 != 0 {
			p.counts[cell{counter, task<<taskShift | port}]++
		}
	}
}
