// Package names checks the names and addresses that users, switches and agents
// hand to Weft, and makes text from elsewhere safe to print.
package names

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxBytes is the length of the longest DNS name.
const maxBytes = 253

// CheckPort accepts any short, printable name without spaces.
func CheckPort(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > maxBytes:
		return fmt.Errorf("the name has %d bytes, and the most is %d", len(name), maxBytes)
	case Printable(name) != name || strings.ContainsFunc(name, unicode.IsSpace):
		return fmt.Errorf("%q holds a space or an unprintable character", name)
	}
	return nil
}

// CheckNode is CheckPort for switches and hosts, whose names cannot hold the
// colon that parts node from port.
func CheckNode(name string) error {
	if err := CheckPort(name); err != nil {
		return err
	}
	if strings.Contains(name, ":") {
		return fmt.Errorf("%q holds a colon", name)
	}
	return nil
}

// ParseAddress reads a NIC's address with the length of its subnet.
func ParseAddress(text string) (netip.Prefix, error) {
	address, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address with a prefix length, such as 10.1.0.2/24", text)
	}
	if !address.Addr().IsGlobalUnicast() || address.Addr().Is4In6() || address.Bits() == 0 {
		return netip.Prefix{}, fmt.Errorf("%s cannot be routed to a NIC", address)
	}
	return address, nil
}

// Printable escapes whatever a terminal would obey instead of showing.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// Compare orders names as people count them: leaf2 comes before leaf10.
func Compare(a, b string) int {
	for restA, restB := a, b; restA != "" && restB != ""; {
		runA, runB := firstRun(restA), firstRun(restB)
		order := strings.Compare(runA, runB)
		if isDigit(runA[0]) && isDigit(runB[0]) {
			order = cmp.Or(cmp.Compare(len(runA), len(runB)), order)
		}
		if order != 0 {
			return order
		}
		restA, restB = restA[len(runA):], restB[len(runB):]
	}
	return cmp.Compare(len(a), len(b))
}

// firstRun returns the digits, or the other bytes, with which s starts.
func firstRun(s string) string {
	end := 1
	for end < len(s) && isDigit(s[end]) == isDigit(s[0]) {
		end++
	}
	return s[:end]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// Count writes a number with its noun.
func Count[N int | uint32 | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
