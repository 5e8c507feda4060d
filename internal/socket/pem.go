package socket

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// maxCredentialBytes has room for a token for each of a hundred thousand hosts.
const maxCredentialBytes = 16 << 20

// ReadCredential reads a file of certificates, keys or tokens, without its byte order mark.
func ReadCredential(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCredentialBytes+1))
	switch {
	case len(data) > maxCredentialBytes:
		return nil, fmt.Errorf("%s has more than %d MiB", path, maxCredentialBytes>>20)
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return nil, fmt.Errorf("%s is in UTF-16; save it as UTF-8", path)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// ReadSecret reads a file that holds one password or token.
func ReadSecret(path string) (Secret, error) {
	data, err := ReadCredential(path)
	if err != nil {
		return nil, err
	}
	secret, err := ParseSecret(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return secret, nil
}

// ReadAuthorities reads the PEM certificates to trust.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	data, err := ReadCredential(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// ReadKeyPair reads a PEM certificate that has not expired, and its key.
func ReadKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, err := ReadCredential(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadCredential(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and %s are not a PEM certificate and its key: %s", certPath, keyPath, strings.TrimPrefix(err.Error(), "tls: "))
	}
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return tls.Certificate{}, fmt.Errorf("%s expired at %s; renew it", certPath, end.UTC().Format(time.RFC3339))
	}
	return pair, nil
}
