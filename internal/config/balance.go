package config

import (
	"fmt"
	"time"

	"github.com/weft-sdn/weft/models"
)

func (r *reader) balance(v value) {
	b := &r.config.Balance
	v.mapping(keys{
		"sample_rate": func(v value) { b.SampleRate = models.Rate(v.integer(0, 10000)) },
		"large":       func(v value) { b.Large = parsed(v, parseLarge) },
		"linger":      func(v value) { b.Linger = v.duration(10*time.Second, time.Hour) },
		"pins":        func(v value) { b.Pins = int(v.integer(0, 16000)) },
		"weights":     func(v value) { b.Weights = v.boolean() },
	})
}

func parseLarge(text string) (models.Share, error) {
	share, err := models.ParseShare(text)
	if err == nil && share == 0 {
		err = fmt.Errorf("%q would make every flow large; give more, or set sample_rate to 0 to look for none", text)
	}
	return share, err
}
