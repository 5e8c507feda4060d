package emulator

// This file follows policy.p4.

const (
	dropNoRoute    = 1
	dropTTLExpired = 2
	dropDenied     = 3
	dropPoliced    = 4
	dropTooBig     = 5
)

func (p *program) police(m *metadata) {
	var rule, limit *action
	if !m.probe {
		rule, limit = p.filter("weft_acl", m), p.lookup("weft_mtu", be16(m.port))
	}
	does := func(name string) bool { return rule != nil && rule.name == name }
	if rule != nil {
		m.aclRule = rule.number("rule")
	}
	switch {
	case does("weft_deny"):
		m.drop = dropDenied
	case m.rule == 0:
		m.drop = dropNoRoute
	case m.ttl <= 1:
		m.drop = dropTTLExpired
	case limit != nil && uint64(m.frameBytes) > ethernetBytes+limit.number("mtu"):
		m.drop = dropTooBig
	case does("weft_police") && !p.meter("weft_policers", rule.number("index")).green(m.now, m.frameBytes):
		m.drop = dropPoliced
	}
}

// filter looks a packet up by WEFT_FILTER_KEY, which it spells out only for a table that has entries.
func (p *program) filter(name string, m *metadata) *action {
	if t := p.byName[name]; t == nil || len(t.entries) == 0 {
		return nil
	}
	return p.lookup(name, m.flow, be32(m.queuePair), be32(m.vni), m.inner.key())
}
