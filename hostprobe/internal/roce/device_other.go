//go:build !(verbs && cgo && linux)

package roce

import "github.com/weft-sdn/weft/internal/nics"

// Built says whether this program has libibverbs.
const Built = false

func (system) Open(nics.Port, room) (device, error) { return nil, ErrNotBuilt }
