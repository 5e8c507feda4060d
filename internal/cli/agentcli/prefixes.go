package agentcli

import (
	"fmt"
	"net/netip"
	"strings"
)

// prefixes is a flag that may be given many times.
type prefixes []netip.Prefix

func (*prefixes) Type() string { return "prefixes" }

func (p *prefixes) String() string {
	var texts []string
	for _, prefix := range *p {
		texts = append(texts, prefix.String())
	}
	return strings.Join(texts, ",")
}

func (p *prefixes) Set(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil || prefix.Addr().Is4In6() {
			return fmt.Errorf("%q is not a prefix such as 10.0.0.0/8", text)
		}
		*p = append(*p, prefix.Masked())
	}
	return nil
}
