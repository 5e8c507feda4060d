package cli

import (
	"strings"
	"testing"

	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestEndsOfAFlow(t *testing.T) {
	nic := func(name string, addresses ...string) *weftv1.Nic {
		return &weftv1.Nic{Name: name, Addresses: addresses}
	}
	topology := &weftv1.GetTopologyResponse{Hosts: []*weftv1.Host{
		{Name: "gpu", Nics: []*weftv1.Nic{nic("a", "10.1.0.2/24", "fd00::2/64"), nic("1", "fd00::3/64"), nic("bare")}},
		{Name: "beef", Nics: []*weftv1.Nic{nic("eth0", "10.2.0.9/24")}},
	}}
	for args, want := range map[string]string{
		"":                          "any -> any",
		"any:53 10.1.0.0/24:443":    "any port 53 -> 10.1.0.0/24 port 443",
		"fd00::1:443 [fd00::1]:443": "fd00::1:443 -> fd00::1 port 443",
		"[fd00::/64]:1 fd00::/64:2": "fd00::/64 port 1 -> fd00::/64 port 2",
		"gpu:a:7 beef:443":          "10.1.0.2 port 7 -> 10.2.0.9 port 443",
		"gpu:a gpu:1":               "fd00::2 -> fd00::3",
		"fd00::/8 gpu:a":            "fd00::/8 -> fd00::2",
		"gpu:a":                     "10.1.0.2 -> any; Taking 10.1.0.2 for gpu:a, which also has fd00::2.",
		"gpu":                       "gpu is not one NIC; choose among gpu:a, gpu:1, gpu:bare",
		"beef:eth1":                 "beef:eth1 is not one NIC; choose among beef:eth0",
		"beef:65536":                "beef:65536 is not one NIC",
		"gpu:bare":                  "gpu:bare has no address",
		"gpu:1 beef":                "gpu:1 has no address of the other end's family",
		"leaf1":                     `"leaf1" is not an address, and the fabric has no host`,
		"beef:":                     `"beef:" is neither an address nor a NIC`,
		"10.1.0.256":                `"10.1.0.256" is not an address or a prefix`,
		"fd00::1:50000":             `"fd00::1:50000" is not an address or a prefix`,
		"10.1.0.9:0":                `the port of "10.1.0.9:0"`,
		"any:65536":                 `the port of "any:65536"`,
		"10.1.0.9:":                 `the port of "10.1.0.9:"`,
	} {
		var f filterFlags
		var got string
		err := f.readEnds(strings.Fields(args))
		if err == nil {
			filter, remarks, failure := f.resolve(topology)
			got, err = strings.Join(append([]string{filterInWords(filter)}, remarks...), "; "), failure
		}
		if err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %s", args, got, err, want)
		}
	}
}
