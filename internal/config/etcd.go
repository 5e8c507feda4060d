package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/socket"
)

const (
	// DefaultLease outlasts an election among etcd's own members, and leaves a
	// standby two seconds to be at work within five.
	DefaultLease = 3 * time.Second
	// leastLease is the least that etcd grants with its default timing.
	leastLease = 2 * time.Second

	maxLabelBytes = 200
)

// Etcd says where several controllers keep their store and elect their leader.
type Etcd struct {
	// Endpoints are URLs of one scheme. With none, etcd is not used.
	Endpoints []string
	// Prefix ends with a slash.
	Prefix string
	// Name is empty for the machine's.
	Name  string
	Lease time.Duration

	CA, Cert, Key File
	Username      string
	PasswordFile  File

	// API and Agents are empty for the addresses that the controller listens on.
	API, Agents string
}

// Used reports whether the store is in etcd.
func (e Etcd) Used() bool { return len(e.Endpoints) > 0 }

func (e Etcd) secure() bool { return e.Used() && strings.HasPrefix(e.Endpoints[0], "https:") }

func (r *reader) etcd(v value) {
	e := &r.config.Etcd
	e.Prefix, e.Lease = "/weft/", DefaultLease
	v.mapping(keys{
		"endpoints":     e.endpoints,
		"prefix":        func(v value) { e.Prefix = strings.TrimSuffix(parsed(v, parseLabel), "/") + "/" },
		"name":          func(v value) { e.Name = parsed(v, parseLabel) },
		"ca_file":       func(v value) { e.CA = r.named(v) },
		"cert_file":     func(v value) { e.Cert = r.named(v) },
		"key_file":      func(v value) { e.Key = r.named(v) },
		"username":      func(v value) { e.Username = v.text() },
		"password_file": func(v value) { e.PasswordFile = r.namedSecret(v) },
		"lease": func(v value) {
			if e.Lease = v.duration(leastLease, time.Minute); e.Lease%time.Second != 0 {
				v.fail("etcd counts a lease in whole seconds, which %s is not", e.Lease)
			}
		},
		"advertise": func(v value) {
			v.mapping(keys{"api": func(v value) { e.API = r.address(v) }, "agents": func(v value) { e.Agents = r.address(v) }})
		},
	}, "endpoints")
	paired(v, e.Cert, e.Key)
	if e.Used() && !e.secure() && e.CA.Path+e.Cert.Path != "" {
		v.fail("ca_file and cert_file have no use with http endpoints; write https, or remove them")
	}
	if (e.Username == "") != (e.PasswordFile.Path == "") {
		v.fail("username and password_file go together; give both or neither")
	}
}

func (e *Etcd) endpoints(v value) {
	entries := v.list()
	if len(entries) == 0 {
		v.fail("list etcd's members, as in [https://etcd1:2379], or remove etcd to use the embedded store")
	}
	for _, entry := range entries {
		if endpoint := parsed(entry, parseEndpoint); endpoint != "" {
			if e.Endpoints = append(e.Endpoints, endpoint); strings.HasPrefix(endpoint, "https:") != e.secure() {
				entry.fail("the endpoints must be all http or all https")
			}
		}
	}
}

func parseEndpoint(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New("an endpoint holds no login; use username and password_file")
	}
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Path+u.RawQuery+u.Fragment != "" || socket.Check(u.Host) != nil {
		return "", fmt.Errorf("%q is not a URL with a port, such as https://etcd1:2379", text)
	}
	return u.Scheme + "://" + u.Host, nil
}

func parseLabel(text string) (string, error) {
	if len(text) > maxLabelBytes || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%.40q is not up to %d characters of ASCII without spaces", text, maxLabelBytes)
	}
	return text, nil
}

// Equal reports whether two say the same, on whatever lines.
func (e Etcd) Equal(f Etcd) bool {
	settings := func(e Etcd) []string {
		return append([]string{e.Prefix, e.Name, e.Lease.String(), e.CA.Path, e.Cert.Path, e.Key.Path, e.Username, e.PasswordFile.Path, e.API, e.Agents}, e.Endpoints...)
	}
	return slices.Equal(settings(e), settings(f))
}

// Credentials reads the files that are named. The config is nil for http. It reads the
// client's certificate again for each connection, so that can be renewed in place.
func (e Etcd) Credentials() (secure *tls.Config, password socket.Secret, err error) {
	if e.PasswordFile.Path != "" {
		if password, err = socket.ReadSecret(e.PasswordFile.Path); err != nil {
			return nil, nil, e.PasswordFile.Blame(err)
		}
	}
	if !e.secure() {
		return nil, password, nil
	}
	if secure, err = (Switch{CA: e.CA, Cert: e.Cert, Key: e.Key}).TLS(); err == nil && e.Cert.Path != "" {
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if renewed, err := e.Cert.KeyPair(e.Key); err == nil {
				return &renewed, nil
			}
			return &secure.Certificates[0], nil
		}
	}
	return secure, password, err
}

// Advertised returns the addresses to which a standby sends callers while this
// controller leads.
func (c Config) Advertised() (api, agents string, err error) {
	api, agents = cmp.Or(c.Etcd.API, c.API), cmp.Or(c.Etcd.Agents, c.Agents)
	check := func(key, address string) error {
		host, _, err := net.SplitHostPort(address)
		if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || ip.IsUnspecified()) {
			return fmt.Errorf("etcd.advertise.%s: callers cannot be sent to %s; give an address at which they reach this machine", key, address)
		}
		return nil
	}
	return api, agents, errors.Join(check("api", api), check("agents", agents))
}
