package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/weft-sdn/weft/internal/socket"
)

// The modes of files that anyone may read, and of those that are secret.
const (
	public  = 0o644
	private = 0o600
)

// A Folder holds a small CA, the credentials that were made there, and a tokens file.
type Folder string

// CA returns the path of the CA's certificate.
func (f Folder) CA() string { return filepath.Join(string(f), "ca.pem") }

// CAKey returns the path of its key.
func (f Folder) CAKey() string { return filepath.Join(string(f), "ca.key") }

// Tokens returns the path of the file that a controller reads.
func (f Folder) Tokens() string { return filepath.Join(string(f), "tokens") }

// Cert returns the path of a holder's certificate.
func (f Folder) Cert(h Holder) string { return f.path(h, ".pem") }

// Key returns the path of its key.
func (f Folder) Key(h Holder) string { return f.path(h, ".key") }

// Token returns the path of a holder's token.
func (f Folder) Token(h Holder) string { return f.path(h, ".token") }

func (f Folder) path(h Holder, extension string) string {
	return filepath.Join(f.of(h.Role), h.Name+extension)
}

func (f Folder) of(role Role) string { return filepath.Join(string(f), string(role)+"s") }

// A Request asks a Folder for credentials.
type Request struct {
	Holders []Holder
	// Aliases are further names and addresses for the controllers among them.
	Aliases []string
	// Until is when they expire. For tokens it may be zero.
	Until time.Time
	// Renew replaces those that exist, which are otherwise kept.
	Renew bool
}

func (r Request) check() error {
	for _, holder := range r.Holders {
		if err := holder.check(); err != nil {
			return err
		}
	}
	for _, alias := range r.Aliases {
		if err := checkServerName(alias); err != nil {
			return err
		}
	}
	return nil
}

// Certify makes certificates, and first the CA if the folder has none. It returns whose it
// made. If the request is wrong it writes nothing.
func (f Folder) Certify(request Request) (made []Holder, newCA bool, err error) {
	if err := request.check(); err != nil {
		return nil, false, err
	}
	ca, newCA, err := f.authority()
	if err != nil {
		return nil, newCA, err
	}
	aliases := map[Holder][]string{}
	for _, holder := range request.Holders {
		old, err := f.existing(holder, ca, request.Aliases)
		if err != nil && !request.Renew {
			return nil, newCA, fmt.Errorf("%w; --renew replaces it", err)
		}
		if _, seen := aliases[holder]; !seen && (old == nil || request.Renew) {
			made, aliases[holder] = append(made, holder), request.Aliases
			if old != nil && len(request.Aliases) == 0 {
				aliases[holder] = serverNames(old)
			}
		}
	}
	for i, holder := range made {
		pair, err := certify(ca, holder, aliases[holder], time.Now(), request.Until)
		if err == nil {
			err = f.shelve(holder)
		}
		if err == nil {
			err = place(f.Key(holder), pair.key, private, os.Rename)
		}
		if err == nil {
			err = place(f.Cert(holder), pair.cert, public, os.Rename)
		}
		if err != nil {
			return made[:i], newCA, err
		}
	}
	return made, newCA, nil
}

// shelve keeps a certificate that is about to be replaced. It stays good, and revoking it
// takes its serial number.
func (f Folder) shelve(holder Holder) error {
	old, err := readCertificate(f.Cert(holder))
	if err != nil {
		return nil //nolint:nilerr // there is none to keep
	}
	return place(filepath.Join(f.shelf(), old.SerialNumber.Text(16)+".pem"), certificatePEM(old.Raw), public, os.Rename)
}

func (f Folder) shelf() string { return filepath.Join(string(f), "replaced") }

// authority never replaces any part of a CA: all that it signed would become worthless.
func (f Folder) authority() (ca tls.Certificate, made bool, err error) {
	if made = !exists(f.CA()) && !exists(f.CAKey()); made {
		pair, err := newAuthority(time.Now())
		if err == nil {
			err = place(f.CAKey(), pair.key, private, os.Link)
		}
		if err == nil {
			err = place(f.CA(), pair.cert, public, os.Link)
		}
		if err != nil {
			return ca, false, err
		}
	}
	if ca, err = socket.ReadKeyPair(f.CA(), f.CAKey()); err == nil && !ca.Leaf.IsCA {
		err = fmt.Errorf("%s is not a CA's certificate", f.CA())
	}
	if err != nil {
		return ca, made, fmt.Errorf("the CA cannot be used (%w), and is never overwritten; put its files back, or start another with a new --dir", err)
	}
	return ca, made, nil
}

// existing returns a holder's certificate if it has one, and why that would not do.
func (f Folder) existing(holder Holder, ca tls.Certificate, aliases []string) (*x509.Certificate, error) {
	path := f.Cert(holder)
	if !exists(path) && !exists(f.Key(holder)) {
		return nil, nil //nolint:nilnil // having none is no fault
	}
	cert, err := readCertificate(path)
	if err != nil {
		return nil, err
	}
	if cert.CheckSignatureFrom(ca.Leaf) != nil {
		return cert, fmt.Errorf("%s is from another CA", path)
	}
	for _, alias := range aliases {
		if holder.Role == Controller && cert.VerifyHostname(alias) != nil {
			return cert, fmt.Errorf("%s does not name %s", path, alias)
		}
	}
	if time.Now().After(cert.NotAfter) {
		return cert, fmt.Errorf("%s expired at %s", path, stamp(cert.NotAfter))
	}
	return cert, nil
}
