package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/socket"
)

const digestPrefix = "sha256:"

type digest [sha256.Size]byte

// tokens are the lines of a tokens file. That holds only digests, so reading it lets nobody in.
type tokens []token

type token struct {
	pass
	digest digest
}

func readTokens(path string) (tokens, error) {
	data, err := socket.ReadCredential(path)
	if err != nil {
		return nil, err
	}
	return parseTokens(path, string(data))
}

// parseTokens reads lines of ROLE NAME sha256:DIGEST [EXPIRY]. It quotes no field in an
// error, since any of them may be a token that was pasted there.
func parseTokens(path, text string) (tokens, error) {
	const maxProblems = 20
	found, lines := tokens{}, map[digest]int{}
	var errs []error
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		fields := strings.Fields(line)
		for j, field := range fields {
			if strings.HasPrefix(field, "#") {
				fields = fields[:j]
				break
			}
		}
		if len(fields) == 0 {
			continue
		}
		t, err := parseToken(fields)
		if first := lines[t.digest]; err == nil && first != 0 {
			err = fmt.Errorf("this token is already on line %d; give each holder a token of its own", first)
		}
		if err == nil {
			found, lines[t.digest] = append(found, t), i+1
		} else if errs = append(errs, fmt.Errorf("%s:%d: %w", path, i+1, err)); len(errs) == maxProblems {
			break
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return found, nil
}

func parseToken(fields []string) (t token, err error) {
	if len(fields) != 3 && len(fields) != 4 {
		return token{}, errors.New("expected a role, a name, sha256: with the token's digest, and perhaps when it expires; weft certs token writes such lines")
	}
	t.Holder = Holder{Role: Role(fields[0]), Name: fields[1]}
	if t.checkCaller() != nil {
		return token{}, errors.New("a line starts with viewer, operator or agent, and then a short printable name other than weft")
	}
	digits, marked := strings.CutPrefix(fields[2], digestPrefix)
	sum, err := hex.DecodeString(digits)
	if !marked || err != nil || len(sum) != len(t.digest) {
		return token{}, errors.New("the third field must be sha256: and the 64 hex digits of the token's digest, and never the token itself; weft certs token writes such lines")
	}
	if t.digest = digest(sum); t.digest == sha256.Sum256(nil) {
		return token{}, errors.New("this is the digest of an empty token; make one with weft certs token")
	}
	if len(fields) == 4 {
		if t.until, err = time.Parse(time.RFC3339, fields[3]); err != nil || t.until.IsZero() {
			return token{}, errors.New("the fourth field must be a time such as 2031-01-31T00:00:00Z")
		}
	}
	return t, nil
}

func (t token) line() string {
	line := fmt.Sprintf("%s %s %s%x", t.Role, t.Name, digestPrefix, t.digest)
	if !t.until.IsZero() {
		line += " " + stamp(t.until)
	}
	return line + "\n"
}

// identify compares with every line, in constant time.
func (ts tokens) identify(shown digest, now time.Time) (pass, error) {
	match := -1
	for i := range ts {
		match = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(ts[i].digest[:], shown[:]), i, match)
	}
	if match < 0 {
		return pass{}, errors.New("the token is not in the controller's access.tokens_file; ask for another, or have the controller reloaded if it is new")
	}
	if until := ts[match].until; !until.IsZero() && !now.Before(until) {
		return pass{}, fmt.Errorf("the token expired at %s; ask for another", stamp(until))
	}
	return ts[match].pass, nil
}
