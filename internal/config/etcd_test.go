package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func withEtcd(text string) (Config, error) {
	return parse("/etc/weft.yaml", []byte("switches: [{name: a, gnmi: 'a:1', p4runtime: 'a:2'}]\n"+text))
}

func TestEtcdKeys(t *testing.T) {
	const text = `etcd:
  endpoints: ["HTTPS://one:2379/", "https://[fd00::2]:2379"]
  prefix: /fabric
  name: first
  lease: 5s
  ca_file: ca.pem
  cert_file: me.pem
  key_file: me.key
  username: weft
  password_file: secret
  advertise: {api: "first:9600"}
`
	c, err := withEtcd(text)
	want := Etcd{
		Endpoints: []string{"https://one:2379", "https://[fd00::2]:2379"}, Prefix: "/fabric/", Name: "first", Lease: 5 * time.Second, Username: "weft", API: "first:9600",
		CA: File{Path: "/etc/ca.pem"}, Cert: File{Path: "/etc/me.pem"}, Key: File{Path: "/etc/me.key"}, PasswordFile: File{Path: "/etc/secret"},
	}
	if err != nil || !c.Etcd.Equal(want) {
		t.Fatalf("got %+v, %v", c.Etcd, err)
	}
	if api, agents, err := c.Advertised(); api != "first:9600" || agents != DefaultAgents || err != nil {
		t.Errorf("it advertises %s and %s: %v", api, agents, err)
	}
	c.Agents = "[::]:9601"
	if _, _, err := c.Advertised(); err == nil || !strings.Contains(err.Error(), "etcd.advertise.agents") {
		t.Errorf("advertising every address: %v", err)
	}
	if other, _ := withEtcd(strings.Replace(text, "5s", "6s", 1)); other.Etcd.Equal(want) {
		t.Error("another lease is the same")
	}
}

func TestEtcdMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"{endpoints: []}":                              "list etcd's members",
		"{endpoints: ['one:2379']}":                    "not a URL with a port",
		"{endpoints: ['https://one']}":                 "not a URL with a port",
		"{endpoints: ['https://a:hunter2@one:1']}":     "holds no login",
		"{endpoints: ['http://a:1', 'https://b:1']}":   "all http or all https",
		"{endpoints: ['http://a:1'], ca_file: x}":      "no use with http",
		"{endpoints: ['https://a:1'], cert_file: x}":   "go together",
		"{endpoints: ['https://a:1'], username: weft}": "go together",
		"{endpoints: ['https://a:1'], lease: 2500ms}":  "whole seconds",
		"{endpoints: ['https://a:1'], lease: 1s}":      "from 2s",
		"{endpoints: ['https://a:1'], name: a b}":      "without spaces",
	} {
		_, err := withEtcd("etcd: " + text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "/etc/weft.yaml:2: etcd") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzEtcdEndpoint(f *testing.F) {
	f.Add("https://[fd00::2]:2379/")
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := parseEndpoint(text)
		if scheme, _, _ := strings.Cut(endpoint, "://"); err == nil && !slices.Contains([]string{"http", "https"}, scheme) {
			t.Errorf("%q became %q", text, endpoint)
		}
	})
}
