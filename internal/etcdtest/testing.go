package etcdtest

import (
	"errors"
	"os"
)

// requireVariable, when set, makes a missing etcd a failure.
const requireVariable = "WEFT_REQUIRE_ETCD"

// A Test is the part of testing.TB that is needed here, which keeps that package
// out of weft-bench.
type Test interface {
	Helper()
	Fatal(args ...any)
	Skip(args ...any)
}

// Check ends a test on an error. For ErrNoEtcd it skips, unless etcd is required.
func Check(t Test, err error) {
	t.Helper()
	if errors.Is(err, ErrNoEtcd) && os.Getenv(requireVariable) == "" {
		t.Skip("SKIPPED:", err)
	} else if err != nil {
		t.Fatal(err)
	}
}
