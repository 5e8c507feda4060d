package access

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/socket"
)

// Mint makes tokens, and adds their digests to the tokens file. It takes no line away, so a
// renewed token's holder has time to change over.
func (f Folder) Mint(request Request) (made []Holder, err error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	text, err := socket.ReadCredential(f.Tokens())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	known, err := parseTokens(f.Tokens(), string(text))
	if err != nil {
		return nil, err
	}
	has := map[Holder]bool{}
	for _, t := range known {
		has[t.Holder] = has[t.Holder] || !request.Renew && (t.until.IsZero() || t.until.After(time.Now()))
	}
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.Tokens(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, private)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, file.Sync(), file.Close()) }()
	lead := ""
	if len(text) > 0 && !strings.HasSuffix(string(text), "\n") {
		lead = "\n"
	}
	for _, holder := range request.Holders {
		if has[holder] {
			continue
		}
		secret := "weft_" + rand.Text() + rand.Text()
		if err := place(f.Token(holder), []byte(secret+"\n"), private, os.Rename); err != nil {
			return made, err
		}
		if _, err := file.WriteString(lead + token{pass{holder, request.Until}, sha256.Sum256([]byte(secret))}.line()); err != nil {
			return made, err
		}
		made, has[holder], lead = append(made, holder), true, ""
	}
	return made, nil
}
