package controller

import (
	"fmt"

	"github.com/weft-sdn/weft/models"
)

// nextStep says what the operator should do about an incident.
func nextStep(i *models.Incident) string {
	if !i.Open() {
		return "nothing; it is over"
	}
	from, to := i.Link.From, i.Link.To
	suspects := i.Node
	if suspects == "" {
		suspects = fmt.Sprintf("%s and %s", from.Node, to.Node)
	}
	switch i.Kind {
	case models.KindLoss:
		return fmt.Sprintf("reseat or replace the cable and optics between %s and %s, and if the loss stays, move it to other ports", from, to)
	case models.KindCorruption:
		return fmt.Sprintf("read the light level at %s, clean both connectors, and then replace the transmitter at %s or the cable", to, from)
	case models.KindDown:
		return fmt.Sprintf("check the cable between %s and %s, and that neither port is shut down", from, to)
	case models.KindFlap:
		return fmt.Sprintf("reseat or replace the cable and optics between %s and %s, and compare the ports' speed and FEC settings", from, to)
	case models.KindSwitch:
		return fmt.Sprintf("check the power of %s, and its log for ASIC, memory and fabric errors; then reboot or replace it", i.Node)
	case models.KindPrefixHole:
		return fmt.Sprintf("look on %s for an ACL, or a route in hardware, that drops %s", suspects, i.Prefix)
	case models.KindFlowHole:
		return fmt.Sprintf("look on %s for an ACL or a damaged table entry that drops UDP %s, and reboot the switch if there is none", suspects, firstFlow(i))
	case models.KindMTU:
		if i.Node != "" {
			return fmt.Sprintf("raise the MTU of the ports of %s to that of the hosts", i.Node)
		}
		return fmt.Sprintf("raise the MTU of %s and %s to that of the hosts", from, to)
	case models.KindLoop:
		return fmt.Sprintf("look on %s for a route, a redirect or a loopback that sends packets back the way they came", suspects)
	case models.KindPayload:
		return fmt.Sprintf("check %s for memory errors, and replace what has them; data that crossed without a checksum of its own may be wrong", suspects)
	case models.KindCongestion:
		return fmt.Sprintf("leave the cable alone; find the senders that converge on %s, and check its ECN and buffer settings", from)
	case models.KindPauseStorm:
		return fmt.Sprintf("leave the cables alone; find why %s cannot take packets, and reset that port or turn on the PFC watchdog at %s", to, from)
	case models.KindNIC:
		return fmt.Sprintf("take the host out of its job, and check the NIC, its firewall and the cable between %s and %s", from, to)
	case models.KindDeadHost:
		return fmt.Sprintf("check the power and the console of %s, and take it out of the scheduler", i.Node)
	case models.KindStalledAgent:
		return fmt.Sprintf("check whether %s is starved of CPU or has lost its management network, and restart weft-agent there", i.Node)
	case models.KindNICFlap:
		return fmt.Sprintf("take %s out of its job, read its kernel log for resets of the NIC, and reseat the cable", i.Node)
	case models.KindGID, models.KindNICMTU:
		return fmt.Sprintf("run weft-agent doctor on %s, which says what to change", i.Node)
	case models.KindPCIe:
		return fmt.Sprintf("take %s out of its job, and reseat the NIC or its riser; weft-agent doctor there shows the link", i.Node)
	case models.KindSlowHost:
		return fmt.Sprintf("check %s for a CPU limit on the agent, for swapping, and for more runnable work than it has cores", i.Node)
	case models.KindMiscabled:
		return "plug the cables in as intended, or correct the list under cables in the config"
	case models.KindUnresolved:
		return "see weft coverage for what would tell these apart; until then, inspect each of them"
	default:
		return ""
	}
}

func firstFlow(i *models.Incident) string {
	if len(i.Flows) == 0 {
		return "from some ports"
	}
	return i.Flows[0].String()
}
