package telemetry

import (
	"cmp"

	"github.com/openconfig/gnmi/proto/gnmi"

	"github.com/weft-sdn/weft/internal/oc"
	"github.com/weft-sdn/weft/models"
)

// The leaves that give a port's speed.
const (
	portSpeed       = "port-speed"
	negotiatedSpeed = "negotiated-port-speed"
)

func speedPath(leaf string) []string {
	return []string{"interfaces", "interface", "ethernet", "state", leaf}
}

func isSpeed(elems []*gnmi.PathElem) bool {
	return len(elems) == 5 && elems[2].GetName() == "ethernet" && (elems[4].GetName() == portSpeed || elems[4].GetName() == negotiatedSpeed)
}

// setSpeed takes an identity that it does not know as an unknown speed, so that the
// last one that it did know is not kept.
func (s *state) setSpeed(elems []*gnmi.PathElem, value *gnmi.TypedValue) bool {
	return s.set(elems, value) || s.set(elems, &gnmi.TypedValue{Value: &gnmi.TypedValue_StringVal{StringVal: "SPEED_UNKNOWN"}})
}

// speed prefers what was negotiated to what was configured.
func speed(port *oc.Interface) models.BitRate {
	ethernet := port.GetEthernet()
	return cmp.Or(oc.Speed(ethernet.GetNegotiatedPortSpeed()), oc.Speed(ethernet.GetPortSpeed()))
}
