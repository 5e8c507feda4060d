package names

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/weft-sdn/weft/models"
)

// ParseLabel reads a VNI or a queue pair, in decimal or after 0x in hex. Leading zeros
// never mean octal.
func ParseLabel(text string) (models.Label, error) {
	base := 10
	digits, hex := strings.CutPrefix(strings.ToLower(text), "0x")
	if hex {
		base = 16
	}
	number, err := strconv.ParseUint(digits, base, 32)
	if err != nil || number > models.MaxLabel {
		return models.Label{}, fmt.Errorf("%q is not a number from 0 to %d, or from 0x0 to %#[2]x", text, models.MaxLabel)
	}
	return models.Label{Number: uint32(number), Set: true}, nil
}
