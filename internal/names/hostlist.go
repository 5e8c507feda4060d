package names

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// maxHosts bounds what a short list can be made to expand to.
const maxHosts = 1 << 14

var errTooMany = fmt.Errorf("that is more than %d hosts", maxHosts)

// Expand reads lists of hosts in Slurm's form, such as "gpu[001-128],rack[1,3]-n[1-4]".
// Commas or white space part the names, and a range keeps the zeros that lead its
// first number.
func Expand(lists ...string) (hosts []string, err error) {
	for _, list := range lists {
		inside := false
		for _, pattern := range splitWhere(list, func(r rune) bool {
			inside = r == '[' || inside && r != ']'
			return !inside && (r == ',' || unicode.IsSpace(r))
		}) {
			if hosts, err = expand(hosts, "", pattern); err != nil {
				return nil, fmt.Errorf("%.80q: %w", pattern, err)
			}
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("name at least one host")
	}
	return hosts, nil
}

// splitWhere is strings.FieldsFunc for a function that must see each rune once, in order.
func splitWhere(s string, parts func(rune) bool) (fields []string) {
	start := 0
	for i, r := range s + "," {
		if i == len(s) || parts(r) {
			if i > start {
				fields = append(fields, s[start:i])
			}
			start = i + len(string(r))
		}
	}
	return fields
}

// expand adds the names that start with done and go on as the pattern does.
func expand(hosts []string, done, pattern string) ([]string, error) {
	literal, rest, ranged := strings.Cut(pattern, "[")
	ranges, rest, closed := strings.Cut(rest, "]")
	switch done += literal; {
	case strings.Contains(literal, "]") || ranged && !closed:
		return nil, errors.New("its brackets do not pair up")
	case len(hosts) == maxHosts:
		return nil, errTooMany
	case !ranged || len(done) > maxBytes:
		return append(hosts, done), CheckNode(done)
	}
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%.40q is not a number or a rising range, such as 001-128", part)
		}
		for n := first; n <= last; n++ {
			var err error
			if hosts, err = expand(hosts, fmt.Sprintf("%s%0*d", done, len(from), n), rest); err != nil {
				return nil, err
			}
		}
	}
	return hosts, nil
}
