package lab

import (
	"context"

	"github.com/weft-sdn/weft/internal/lab/bmv2"
)

func startBMv2(ctx context.Context, config bmv2.Config) (dataplane, error) {
	return bmv2.Start(ctx, config)
}
