package controller

import (
	"github.com/weft-sdn/weft/controller/internal/survey"
	"github.com/weft-sdn/weft/models"
)

// Locate names the lossy links in measurements from anywhere, with the estimator
// that a Core uses on its own probes. It finds the background loss by itself.
func Locate(measurements []models.Measurement) models.Survey { return survey.Of(measurements) }
