package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/weft-sdn/weft/internal/nics"
)

func link(nic NIC) Finding {
	if fault, found := nics.LinkFault(nic.Entry); found {
		return problemIf(!nic.Spare).of(fault)
	}
	return fine("up")
}

func address(nic NIC) Finding {
	if fault, found := nics.AddressFault(nic.Entry); found {
		return problemIf(!nic.Spare).of(fault)
	}
	if nic.Carries != "" {
		return fine("none, since it carries %s", nic.Carries)
	}
	return fine("%s", strings.Trim(fmt.Sprint(nic.Addresses), "[]"))
}

func (e exam) speed(nic NIC) Finding {
	if !nic.Up || nic.Speed == 0 {
		return Finding{}
	}
	fastest := nic
	for _, sibling := range e.fabric {
		if sibling.Up && sibling.Speed > fastest.Speed {
			fastest = sibling
		}
	}
	gigabits := func(n NIC) float64 { return float64(n.Speed) / 1000 }
	if fastest.Name != nic.Name {
		return Problem.with("ethtool "+nics.Quote(nic.Name), "%s runs at %g Gb/s and %s at %g; check its cable, and the speeds that it and its switch port offer",
			nic.Name, gigabits(nic), fastest.Name, gigabits(fastest))
	}
	return fine("%g Gb/s", gigabits(nic))
}

func (e exam) mtu(nic NIC) Finding {
	state := fmt.Sprint(nic.MTU)
	if nic.Port != nil {
		state += fmt.Sprintf(", which gives an RDMA MTU of %d", nic.Port.MTU)
	}
	switch want := e.wants.MTU; {
	case want == int(nic.MTU):
		return fine("%s", state)
	case want != 0:
		return Problem.with(nics.SetMTU(nic.Facts, want), "%s; it should be %d, and its switch port must take as much", state, want)
	}
	if fault, found := nics.MTUFault(nic.Facts, e.facts); found {
		return Problem.of(fault)
	}
	largest := nic
	for _, sibling := range e.fabric {
		if sibling.MTU > largest.MTU {
			largest = sibling
		}
	}
	if largest.Name != nic.Name {
		return Warning.with(nics.SetMTU(nic.Facts, int(largest.MTU)), "%s; %s has %d", state, largest.Name, largest.MTU)
	}
	return fine("%s", state)
}

func (e exam) rdma(nic NIC) Finding {
	needed := problemIf(e.wants.OnlyVerbs || e.hasRDMA() && !e.wants.OnlyUDP)
	switch file := nics.Quote(nic.VerbsFile); {
	case nic.Hidden:
		return needed.with("mount -t sysfs sysfs /sys", "/sys is missing or shows another network namespace, so nothing is known of the hardware; mount it anew, in a mount namespace of your own")
	case nic.Port == nil && e.wants.OnlyUDP:
		return fine("no RoCE port, and UDP needs none")
	case nic.Port == nil:
		return needed.with("rdma link show", "no RoCE port, so its probes are UDP; load its RDMA driver, such as mlx5_ib")
	case nic.VerbsFile == "":
		return needed.with("modprobe ib_uverbs", "%s has no device file for programs", nic.Port)
	case errors.Is(nic.Access, fs.ErrNotExist):
		return needed.with("ls -l /dev/infiniband", "%s needs %s, which is missing; a container must be given it", nic.Port, nic.VerbsFile)
	case nic.Access != nil:
		return needed.with("chmod a+rw "+file, "%s needs %s: %v", nic.Port, nic.VerbsFile, nic.Access)
	case nic.Up && !nic.Port.Active:
		return Problem.with("rdma link show "+nics.Quote(nic.Port.String()), "%s is not active, though the link is up; see the kernel's log for its driver", nic.Port)
	}
	return fine("%s by %s", strings.TrimSuffix(fmt.Sprintf("%s (%s)", nic.Port, nic.Port.Driver), " ()"), nic.VerbsFile)
}

func gid(nic NIC) Finding {
	if fault, found := nics.GIDFault(nic.Facts); found {
		return Problem.of(fault)
	}
	if nic.Port == nil || nic.Port.GID < 0 {
		return Finding{}
	}
	return fine("RoCE v2 at index %d", nic.Port.GID)
}

func pcie(nic NIC) Finding {
	if fault, found := nics.PCIeFault(nic.Facts); found {
		return problemIf(!fault.Harmless).of(fault)
	}
	if len(nic.PCIe) == 0 || !nic.Up {
		return Finding{}
	}
	return fine("%s", nic.PCIe[0].Now)
}
