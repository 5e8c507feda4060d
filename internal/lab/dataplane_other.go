//go:build !linux

package lab

import (
	"context"

	"github.com/weft-sdn/weft/internal/lab/bmv2"
)

func startBMv2(context.Context, bmv2.Config) (dataplane, error) { return nil, bmv2.Available() }
