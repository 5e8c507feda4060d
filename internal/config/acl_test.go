package config

import (
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/models"
)

// ruled has its rules before the switches that they name.
const ruled = `acl:
  - {name: ssh, action: permit, switches: [leaf1, "l*"], src: 10.1.0.0/24, dst: any, protocol: TCP, src_port: 1, dst_port: 22}
  - {name: qp, action: deny, switches: ["*spine?"], dst: "fd00::1", queue_pair: 0x1a}
  - {name: tenant, action: police, rate: 10Mbit/s, vni: 0, inner: {dst: 192.168.0.9, protocol: 17}}
switches:
  - {name: leaf1, gnmi: "a:1", p4runtime: "a:1", mtu: &mtus {Ethernet1/1: 1500, 7: 68}}
  - {name: leaf2, gnmi: "a:2", p4runtime: "a:2", mtu: {<<: *mtus, 7: 65535}}
  - {name: pod1/spine1, gnmi: "a:3", p4runtime: "a:3"}
`

func TestEachSwitchGetsItsRulesInOrder(t *testing.T) {
	got, err := parse("w.yaml", []byte(ruled))
	if err != nil {
		t.Fatal(err)
	}
	prefix := netip.MustParsePrefix
	ssh := models.ACLRule{Name: "ssh", Action: models.ACLPermit, Filter: models.Filter{Match: models.Match{Src: prefix("10.1.0.0/24"), Protocol: 6, SrcPort: 1, DstPort: 22}}}
	qp := models.ACLRule{Name: "qp", Action: models.ACLDeny, Filter: models.Filter{Match: models.Match{Dst: prefix("fd00::1/128")}, QueuePair: models.Label{Number: 26, Set: true}}}
	tenant := models.ACLRule{
		Name: "tenant", Action: models.ACLPolice, BytesPerSecond: 1_250_000, Burst: 125_000,
		Filter: models.Filter{VNI: models.Label{Set: true}, Inner: models.Match{Dst: prefix("192.168.0.9/32"), Protocol: 17}},
	}
	for i, want := range []Switch{
		{ACL: []models.ACLRule{ssh, tenant}, MTUs: map[string]uint16{"Ethernet1/1": 1500, "7": 68}},
		{ACL: []models.ACLRule{ssh, tenant}, MTUs: map[string]uint16{"Ethernet1/1": 1500, "7": 65535}},
		{ACL: []models.ACLRule{qp, tenant}},
	} {
		if sw := got.Switches[i]; !reflect.DeepEqual(Switch{ACL: sw.ACL, MTUs: sw.MTUs}, want) {
			t.Errorf("%s has %+v and %v", sw.Name, sw.ACL, sw.MTUs)
		}
	}
}

func TestPolicersRateAndBurst(t *testing.T) {
	for text, want := range map[string][2]uint64{
		"1kbit/s": {125, jumboBytes}, "2.5 Gbit/s": {312_500_000, 31_250_000}, "400Gbps": {50e9, math.MaxInt32}, "8000bit/s, burst: 20000": {1000, 20000},
	} {
		got, err := parse("w.yaml", []byte(minimal+"acl: [{name: a, action: police, rate: "+text+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if rule := got.Switches[0].ACL[0]; [2]uint64{rule.BytesPerSecond, rule.Burst} != want {
			t.Errorf("%s gives %+v", text, rule)
		}
	}
}

func TestWrongPolicyIsRefused(t *testing.T) {
	rule := func(keys string) string { return "acl: [{name: a, " + keys + "}]" }
	many := func(n int, keys string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "\n- {name: r%d, %s}", i, keys)
		}
		return "acl:" + text.String()
	}
	for text, want := range map[string]string{
		"acl: [{action: deny}]":                                  "w.yaml:6: acl[0]: the key name is missing",
		rule("src: any"):                                         "the key action is missing",
		rule("action: drop"):                                     "choose permit, deny or police",
		rule("action: deny}, {name: a, action: deny"):            "acl[1].name: the rule a is already on line 6",
		rule("action: deny, switches: []"):                       "selects nothing",
		rule("action: deny, switches: "):                         "selects nothing",
		rule("action: deny, switches: [leaf1, 'spine*']"):        `acl[0].switches[1]: "spine*" matches none`,
		rule("action: deny, switches: ['leaf[']"):                "neither a switch nor a pattern",
		rule("action: deny, switches: ['leaf[1-12]']"):           "brackets stand for one character",
		rule("action: deny, src: "):                              "acl[0].src: expected a single value",
		rule("action: deny, inner: "):                            "narrows nothing",
		rule("action: deny, inner: {vni: 1}"):                    "acl[0].inner.vni: unknown key",
		rule("action: deny, src: 10.0.0.1/8"):                    "bits set beyond its length",
		rule("action: deny, dst_port: 0"):                        "from 1 to 65535",
		rule("action: deny, dst_port: 65558"):                    "from 1 to 65535",
		rule("action: deny, vni: 16777216"):                      "from 0 to 16777215",
		rule("action: deny, vni: 1, protocol: tcp"):              "belong to the inner header",
		rule("action: deny, rate: 1Mbit/s"):                      "no use with action: deny",
		rule("action: police"):                                   "needs a rate",
		rule("action: police, rate: 1000000"):                    "written with its unit",
		rule("action: police, rate: 10MBps"):                     "written with its unit",
		rule("action: police, rate: 1Mbit/s, burst: 1500"):       "from 9230 to 2147483647",
		rule("action: police, rate: 1Mbit/s, burst: 2147483648"): "from 9230 to 2147483647",
		many(257, "action: deny"):                                "acl[256]: leaf1 would have more than 256 rules",
		many(65, "action: police, rate: 1Mbps"):                  "acl[64]: leaf1 would have more than 64 policers",
		"    mtu: 1500":                                          "switches[0].mtu: expected keys with values",
		"    mtu: {eth1: 67}":                                    `switches[0].mtu.eth1: "67" is not a whole number from 68 to 65535`,
		"    mtu: {eth1: 1500, eth1: 9000}":                      "the key is already on line 6",
		"    mtu: {eth 1: 1500}":                                 "expected the name of a port",
		"trace: {rate: 0}":                                       "trace.rate",
		"trace: {period: 100ms}":                                 "not a time from 200ms",
		"trace: {period_bit: 6}":                                 "from 0 to 5",
		"trace: {period_bit: 1}":                                 "probes.dscp 26 already has this bit",
		"trace: {period_bit: 2}\nprobes: {mirror_bit: 2}":        "this is probes.mirror_bit too",
	} {
		if _, err := parse("w.yaml", []byte(minimal+text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.100q\ngot  %v\nwant only %s", text, err, want)
		}
	}
	if _, err := parse("w.yaml", []byte(minimal+many(256, "action: deny"))); err != nil {
		t.Error(err)
	}
}

func TestEveryClassOfProbesGetsAPeriodBitIfOneIsFree(t *testing.T) {
	for dscp := range 64 {
		for mirror := range dscpBits {
			if dscp>>mirror&1 == 1 {
				continue
			}
			var want uint8
			for step := dscpBits - 1; step > 0; step-- {
				if bit := (mirror + step) % dscpBits; dscp>>bit&1 == 0 {
					want = 1 << bit
				}
			}
			got, err := parse("w.yaml", fmt.Appendf(nil, "%sprobes: {dscp: %d, mirror_bit: %d}", minimal, dscp, mirror))
			if err != nil || got.Trace.PeriodMask != want || (want == 0) != (bits.OnesCount(uint(dscp)) == dscpBits-1) {
				t.Errorf("dscp %d and mirror_bit %d give %d, %v; want %d", dscp, mirror, got.Trace.PeriodMask, err, want)
			}
		}
	}
	if got, _ := parse("w.yaml", []byte(minimal)); got.Trace != Defaults().Trace {
		t.Errorf("got %+v", got.Trace)
	}
}
