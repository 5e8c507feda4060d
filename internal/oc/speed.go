package oc

import (
	"maps"
	"slices"

	"github.com/weft-sdn/weft/models"
)

var speeds = map[E_WeftInterfaces_ETHERNET_SPEED]models.BitRate{
	WeftInterfaces_ETHERNET_SPEED_SPEED_10MB: 10e6, WeftInterfaces_ETHERNET_SPEED_SPEED_100MB: 100e6,
	WeftInterfaces_ETHERNET_SPEED_SPEED_1GB: 1e9, WeftInterfaces_ETHERNET_SPEED_SPEED_2500MB: 2.5e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_5GB: 5e9, WeftInterfaces_ETHERNET_SPEED_SPEED_10GB: 10e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_25GB: 25e9, WeftInterfaces_ETHERNET_SPEED_SPEED_40GB: 40e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_50GB: 50e9, WeftInterfaces_ETHERNET_SPEED_SPEED_100GB: 100e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_200GB: 200e9, WeftInterfaces_ETHERNET_SPEED_SPEED_400GB: 400e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_600GB: 600e9, WeftInterfaces_ETHERNET_SPEED_SPEED_800GB: 800e9,
	WeftInterfaces_ETHERNET_SPEED_SPEED_1600GB: 1600e9,
}

// Speed returns the rate that an identity stands for, or zero.
func Speed(identity E_WeftInterfaces_ETHERNET_SPEED) models.BitRate { return speeds[identity] }

// Speeds returns the rates that have an identity, slowest first.
func Speeds() []models.BitRate { return slices.Sorted(maps.Values(speeds)) }

// SpeedIdentity returns SPEED_UNKNOWN for a rate that has none.
func SpeedIdentity(rate models.BitRate) E_WeftInterfaces_ETHERNET_SPEED {
	for identity, speed := range speeds {
		if speed == rate {
			return identity
		}
	}
	return WeftInterfaces_ETHERNET_SPEED_SPEED_UNKNOWN
}
