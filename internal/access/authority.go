package access

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	authorityYears = 10
	// clockSkew is how far a machine's clock may lag and still take a new certificate.
	clockSkew = time.Hour
)

var dnsName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// A keyPair is a certificate and its key, in PEM.
type keyPair struct{ cert, key []byte }

func newAuthority(now time.Time) (keyPair, error) {
	return sign(&x509.Certificate{
		// Two CAs are trusted side by side while one replaces the other, and need different names.
		Subject:   pkix.Name{CommonName: "Weft CA " + rand.Text()[:8]},
		NotBefore: now.Add(-clockSkew), NotAfter: now.AddDate(authorityYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

// certify makes a controller's certificate good only for serving, and the others only for
// calling, so that no host can pose as the controller.
func certify(ca tls.Certificate, holder Holder, aliases []string, now, until time.Time) (keyPair, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: holder.Name, OrganizationalUnit: []string{rolePrefix + string(holder.Role)}},
		NotBefore: now.Add(-clockSkew), NotAfter: slices.MinFunc([]time.Time{until, ca.Leaf.NotAfter}, time.Time.Compare),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if holder.Role == Controller {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		all := append([]string{holder.Name, "localhost", "127.0.0.1", "::1"}, aliases...)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(all))) {
			if address, err := netip.ParseAddr(name); err == nil {
				template.IPAddresses = append(template.IPAddresses, net.IP(address.AsSlice()))
			} else {
				template.DNSNames = append(template.DNSNames, name)
			}
		}
	}
	return sign(template, &ca)
}

// sign makes a new key. With no CA, the certificate signs itself.
func sign(template *x509.Certificate, ca *tls.Certificate) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return keyPair{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return keyPair{
		cert: certificatePEM(cert),
		key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func serverNames(cert *x509.Certificate) []string {
	all := slices.Clone(cert.DNSNames)
	for _, address := range cert.IPAddresses {
		all = append(all, address.String())
	}
	return all
}

func checkServerName(name string) error {
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" || len(name) <= 253 && dnsName.MatchString(name) {
		return nil
	}
	return fmt.Errorf("%.80q is not a host name or an IP address; give what callers dial, without the port", name)
}

// check accepts a holder whose name can be in a certificate, in a tokens file and in a file's name.
func (h Holder) check() (err error) {
	const maxFileName = 240
	if err = h.checkCaller(); h.Role == Controller {
		err = checkServerName(h.Name)
	}
	if err == nil && (strings.ContainsAny(h.Name, `/\`) || strings.ContainsAny(h.Name[:1], ".#") || len(h.Name) > maxFileName) {
		err = fmt.Errorf("%.80q cannot name a file; use at most %d bytes, with no slash, and no dot or # at the start", h.Name, maxFileName)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", h.Role, err)
	}
	return nil
}
