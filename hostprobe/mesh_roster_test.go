package hostprobe

import (
	"io/fs"
	"net/netip"
	"slices"
	"testing"

	"github.com/weft-sdn/weft/internal/mesh"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/nics/doctor"
	"github.com/weft-sdn/weft/models"
)

func TestMeshFailsTheNICsWhoseRDMADoctorFails(t *testing.T) {
	for name, spoil := range map[string]func(a, b *doctor.NIC){
		"sound":         func(_, _ *doctor.NIC) {},
		"one device":    func(_, b *doctor.NIC) { b.Port = nil },
		"every device":  func(a, b *doctor.NIC) { a.Port, b.Port = nil, nil },
		"a device file": func(_, b *doctor.NIC) { b.Access = fs.ErrNotExist },
		"an idle port":  func(_, b *doctor.NIC) { b.Port.Active = false },
		"a small MTU":   func(_, b *doctor.NIC) { b.Port.MTU = 1024 },
	} {
		for _, wants := range []doctor.Wants{{}, {OnlyVerbs: true}, {OnlyUDP: true}} {
			var host doctor.Host
			for i, nic := range []string{"a", "b"} {
				host.NICs = append(host.NICs, doctor.NIC{VerbsFile: "uverbs", Entry: nics.Entry{Enabled: true, Facts: nics.Facts{
					NIC: models.NIC{Name: nic, MTU: 9000, Addresses: []netip.Prefix{netip.PrefixFrom(loopAddress(byte(i)), 24)}},
					Up:  true, Port: &nics.Port{MTU: 4096, Active: true},
				}}})
			}
			spoil(&host.NICs[0], &host.NICs[1])
			r := newRoster(host, wants)
			for _, nic := range host.NICs {
				fails := func(check string) bool {
					return slices.ContainsFunc(doctor.Check(host, wants), func(f doctor.Finding) bool {
						return f.NIC == nic.Name && f.Check == check && f.Level == doctor.Problem
					})
				}
				blamed := slices.ContainsFunc(r.faults, func(f mesh.Fault) bool { return f.NIC == nic.Name })
				opened := slices.ContainsFunc(r.usable, func(n models.NIC) bool { return n.Name == nic.Name })
				if blamed != (fails("rdma") || fails("mtu")) || opened == (wants.OnlyVerbs && fails("rdma")) {
					t.Errorf("%s, %+v: %s is blamed: %t, and opened: %t", name, wants, nic.Name, blamed, opened)
				}
			}
			if wants.OnlyVerbs && (len(r.faults) == 0) != (name == "sound") {
				t.Errorf("%s: with verbs required, the faults are %v", name, r.faults)
			}
		}
	}
}
