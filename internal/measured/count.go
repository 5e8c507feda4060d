package measured

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/weft-sdn/weft/internal/sheet"
)

// maxCountBytes is ample for any count, however it is spelt.
const maxCountBytes = 64

var (
	// One mark before three digits is a decimal point in some countries and parts
	// thousands in others.
	ambiguous = regexp.MustCompile(`^([1-9]\d{0,2})[.,](\d{3})$`)

	// Digits in groups of three or as in India, then perhaps decimals after another mark.
	grouped = regexp.MustCompile(`^([1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+))(\.\d+)?$|^([1-9]\d{0,2}(?:\.\d{3})+)(,\d+)?$|^([1-9]\d{0,2}(?:[\p{Zs}'’_]\d{3})+)([.,]\d+)?$`)

	decimal = regexp.MustCompile(`^\+?\d+([.,]\d+)?([eE][+-]?\d{1,2})?$`)
)

// parseCount reads a whole number in any spelling that can mean only one.
func parseCount(cell string) (uint64, error) {
	cell = strings.TrimSpace(cell)
	if n, err := strconv.ParseUint(cell, 10, 64); err == nil {
		return n, nil
	}
	switch {
	case cell == "":
		return 0, errors.New("the cell is empty; write the count, or 0 for none")
	case len(cell) > maxCountBytes:
		return 0, notCount(cell)
	}
	if parts := ambiguous.FindStringSubmatch(cell); parts != nil {
		return 0, fmt.Errorf("%s is ambiguous; write %s if the mark parts thousands, and else a whole number with no decimals", sheet.Quoted(cell), parts[1]+parts[2])
	}
	plain := cell
	if parts := grouped.FindStringSubmatch(cell); parts != nil {
		plain = strings.Map(digit, parts[1]+parts[3]+parts[5]) + parts[2] + parts[4] + parts[6]
	}
	if !decimal.MatchString(plain) {
		return 0, notCount(cell)
	}
	value, ok := new(big.Rat).SetString(strings.Replace(plain, ",", ".", 1))
	switch {
	case !ok || !value.IsInt():
		return 0, notCount(cell)
	case !value.Num().IsUint64():
		return 0, fmt.Errorf("%s is more than %d; check the count", sheet.Quoted(cell), uint64(math.MaxUint64))
	}
	return value.Num().Uint64(), nil
}

func digit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

func notCount(cell string) error {
	return fmt.Errorf("%s is not a count of packets; write a whole number from 0 up, such as 1000", sheet.Quoted(cell))
}
