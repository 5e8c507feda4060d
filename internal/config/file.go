package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/weft-sdn/weft/internal/socket"
)

// A File is one that the config names. Its errors say where the config does so.
type File struct {
	// Path is empty if the config names none.
	Path string
	at   string
	// secret is set where the secret itself may have been written in place of a path.
	secret bool
}

// notAPath finds a key that was pasted in, and a URL with a login.
var notAPath = regexp.MustCompile(`\n|-----BEGIN|://.*@`)

func (r *reader) named(v value) File { return File{Path: r.path(filePath(v)), at: v.place()} }

func (r *reader) namedSecret(v value) File {
	file := r.named(v)
	file.secret = true
	return file
}

func filePath(v value) string {
	path := v.text()
	if notAPath.MatchString(path) {
		v.fail("expected the path of a file on this machine")
	}
	return path
}

// Blame puts the place in the config before an error, unless that is nil.
func (f File) Blame(err error) error {
	if err == nil || f.at == "" {
		return err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && f.secret {
		err = fmt.Errorf("the file that it names cannot be read: %w", pathErr.Err)
	}
	return mistake{f.at, err}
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
