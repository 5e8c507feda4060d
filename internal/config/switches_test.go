package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPasswordInTheConfigIsRefusedAndNotQuoted(t *testing.T) {
	for _, line := range []string{
		"    password: s3cret", `    password: "s3cret`, "    password: *s3cret", "\tpassword: s3cret", "    password:s3cret",
		"    password: [s3cret", "    Password: s3cret", "    password_env: s3cret!", "  - {name: b, password:s3cret}", "etcd: {password: s3cret}",
	} {
		if _, err := parse("w.yaml", []byte(minimal+line)); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "password_env") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestStampChangesOnlyWithWhatAConnectionDependsOn(t *testing.T) {
	dir := t.TempDir()
	open := func(before, after, password string) (Credentials, error) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := parse(filepath.Join(dir, "w.yaml"), []byte(before+minimal+"    username: admin\n"+after))
		if err != nil {
			t.Fatal(err)
		}
		return cfg.Switches[0].Credentials()
	}
	const file = "    password_file: password\n"
	t.Setenv("WEFT_TEST_PASSWORD", "s3cret")
	first, err := open("", file, "s3cret\n")
	if err != nil || first.Password() != "s3cret" || first.TLS == nil || first.TLS.InsecureSkipVerify || strings.Contains(fmt.Sprintf("%+v", first), "s3cret") {
		t.Fatalf("got %+v, %v", first, err)
	}
	for _, c := range []struct {
		before, after, password string
		same                    bool
	}{
		{"# moved down\n", file + "    prefixes: [10.0.0.0/8]\n    speed: {eth1: 1Gbps}", "s3cret\r\n", true},
		{"", "    password_env: WEFT_TEST_PASSWORD", "", true},
		{"", file, "renewed", false},
		{"", file + "    device_id: 2", "s3cret", false},
		{"", file + "    plaintext: true", "s3cret", false},
		{"", file + "    server_name: leaf1", "s3cret", false},
	} {
		if got, err := open(c.before, c.after, c.password); err != nil || (got.Stamp == first.Stamp) != c.same {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	for after, want := range map[string]string{
		file:                            "w.yaml:7: switches[0].password_file: " + filepath.Join(dir, "password") + " is not one line",
		"    password_env: s3cret_word": "w.yaml:7: switches[0].password_env: the environment variable that it names is empty",
	} {
		if _, err := open("", after, "s3cret\nmore"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNoSlipShowsASecret(t *testing.T) {
	const head = "switches:\n  - name: a\n    p4runtime: a:1\n"
	var texts []string
	for _, slip := range []string{
		"    password s3cret", "      password s3cret", "    s3cret", "    s3cret:", "\ts3cret", "    username: *s3cret", "  - {password s3cret}", "  - {password: x,s3cret}",
		"    password_file: s3cret", "    password_env: s3cret", "    password=s3cret: x", "    ca_file: https://u:s3cret@a/ca", "    ca_file: |\n      -----BEGIN\n      s3cret",
		"    ca_file: a\n      password s3cret", "    device_id: 1\n      s3cret", "  - {gnmi: 'u:s3cret@a:1'}", "  - {gnmi: 's3cret@a:1'}", "  - {name: 'u:s3cret@a'}",
		"listen: {api: 'grpc://u:s3cret@a:1'}", "etcd: {endpoints: ['http://u:s3cret@a:1']}", "store: postgres://u:s3cret@a/db",
	} {
		texts = append(texts, head+"    gnmi: a:2\n    username: u\n"+slip, head+"    username: u\n    gnmi: a:2\n"+slip+"\nmode: auto\nmode: auto")
	}
	for _, text := range texts {
		cfg, err := parse("w.yaml", []byte(text))
		if err == nil {
			_, err = cfg.Switches[0].Credentials()
		}
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.HasPrefix(Redact(err), "a mistake at w.yaml:") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
