package config

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// literalSecret finds a password that was written out.
	literalSecret = regexp.MustCompile(`(?im)^[^#\n]*\bpassword(["']?\s*[:=]|[ \t]+\S)`)
	// swallowedSecret finds a line such as "password x" that YAML has joined to the value above it.
	swallowedSecret = regexp.MustCompile(`(?i)\spassword[\s:=]`)
	// A plainWord or plainKey is neither a login nor several lines run together, and may be quoted.
	plainWord = regexp.MustCompile(`^[^\s@=]*$`)
	plainKey  = regexp.MustCompile(`^[\w-]+$`)
	quotation = regexp.MustCompile(`"(\\.|[^"\\])*"`)
)

const noPassword = "a config holds no password, since it gets copied and shown; put it in a file or a variable, and name that with password_file or password_env"

// A mistake is a complaint about one place: a file, a line and perhaps a key.
type mistake struct {
	place string
	cause error
}

func (m mistake) Error() string { return m.place + ": " + m.cause.Error() }
func (m mistake) Unwrap() error { return m.cause }

// Redact returns an error's text on one line, with each complaint about the config cut down
// to its place. It is for those who may not read the config.
func Redact(err error) string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		if _, holds := errors.AsType[mistake](err); holds {
			var parts []string
			for _, part := range joined.Unwrap() {
				parts = append(parts, Redact(part))
			}
			return strings.Join(parts, "; ")
		}
	}
	if m, ok := errors.AsType[mistake](err); ok {
		return "a mistake at " + m.place
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}
