package config

import (
	"math"
	"net/netip"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

func filterKeys(f *models.Filter) keys {
	known := matchKeys(&f.Match)
	known["vni"] = func(v value) { f.VNI = parsed(v, names.ParseLabel) }
	known["queue_pair"] = func(v value) { f.QueuePair = parsed(v, names.ParseLabel) }
	known["inner"] = func(v value) {
		before := len(v.reader.problems)
		if v.mapping(matchKeys(&f.Inner)); f.Inner == (models.Match{}) && len(v.reader.problems) == before {
			v.fail("this narrows nothing, so the rule would match outside tunnels too; give an address, a protocol or a port, or remove it")
		}
	}
	return known
}

func matchKeys(m *models.Match) keys {
	return keys{
		"src":      func(v value) { m.Src = parsed(v, parseEnd) },
		"dst":      func(v value) { m.Dst = parsed(v, parseEnd) },
		"protocol": func(v value) { m.Protocol = parsed(v, models.ParseProtocol) },
		"src_port": func(v value) { m.SrcPort = uint16(v.integer(1, math.MaxUint16)) },
		"dst_port": func(v value) { m.DstPort = uint16(v.integer(1, math.MaxUint16)) },
	}
}

func parseEnd(text string) (netip.Prefix, error) {
	if strings.EqualFold(text, "any") {
		return netip.Prefix{}, nil
	}
	return models.ParsePrefix(text)
}
