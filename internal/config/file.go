package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/weft-sdn/weft/internal/socket"
)

// A File is one that the config names. Its errors say where the config does so.
type File struct {
	// Path is empty if the config names none.
	Path string
	at   string
}

func (r *reader) named(v value) File { return File{Path: r.path(v.text()), at: v.place()} }

// Blame puts the place in the config before an error, unless that is nil.
func (f File) Blame(err error) error {
	if err == nil || f.at == "" {
		return err
	}
	return fmt.Errorf("%s: %w", f.at, err)
}

// Read returns the file's contents.
func (f File) Read() ([]byte, error) {
	data, err := socket.ReadCredential(f.Path)
	return data, f.Blame(err)
}

// Authorities reads the file as certificates to trust.
func (f File) Authorities() (*x509.CertPool, error) {
	pool, err := socket.ReadAuthorities(f.Path)
	return pool, f.Blame(err)
}

// KeyPair reads the file as a certificate, with its key.
func (f File) KeyPair(key File) (tls.Certificate, error) {
	pair, err := socket.ReadKeyPair(f.Path, key.Path)
	return pair, f.Blame(err)
}

func paired(v value, cert, key File) {
	if (cert.Path == "") != (key.Path == "") {
		v.fail("cert_file and key_file go together; give both or neither")
	}
}
