package socket

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestSecretCannotBeShown(t *testing.T) {
	secret, err := ParseSecret("\ufeffs3cret \r\n")
	if err != nil || secret() != "s3cret" {
		t.Fatalf("got %v", err)
	}
	holder := struct{ Open, closed Secret }{secret, secret}
	var shown strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&shown, verb+verb, holder, &holder)
	}
	slog.New(slog.NewTextHandler(&shown, nil)).Info("", "a", secret, "b", holder)
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "a", secret, "b", holder)
	_ = json.NewEncoder(&shown).Encode(holder)
	_ = yaml.NewEncoder(&shown).Encode(holder)
	if text := shown.String(); strings.Contains(text, "s3cret") || strings.Contains(text, "733363") || !strings.Contains(text, `{"Open":"[hidden]"}`) {
		t.Errorf("it was shown as %s", text)
	}
}

func FuzzParseSecret(f *testing.F) {
	for _, seed := range []string{"s3cret\n", "", " \n", "s3cret\nmore", "s3crét", strings.Repeat("s3cret", 200)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		secret, err := ParseSecret(text)
		if err != nil && strings.Contains(err.Error(), "s3cr") {
			t.Errorf("the error quotes it: %v", err)
		}
		if err == nil && (secret() == "" || !strings.Contains(text, secret()) || strings.ContainsAny(secret(), "\r\n\x00") || secret.Hide(secret()) != hidden) {
			t.Errorf("%q was read as %q", text, secret())
		}
	})
}
