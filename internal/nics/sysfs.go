package nics

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/Mellanox/rdmamap"
)

// A dir is a directory of sysfs. Whatever cannot be read there is absent: devices
// come and go, and the kernel refuses many attributes of a link that is down.
type dir string

// netdevDir lies beside rdmamap's directory, so that one variable points both at another tree.
func netdevDir(name string) dir { return dir(filepath.Dir(rdmamap.RdmaClassDir)).in("net", name) }

func deviceDir(name string) dir { return dir(rdmamap.RdmaClassDir).in(name) }

// in does not clean the path: ".." after a symbolic link is the parent of its target.
func (d dir) in(names ...string) dir { return d + "/" + dir(strings.Join(names, "/")) }

// text reads a short attribute, in a third of the system calls of os.ReadFile.
func (d dir) text(name string) string {
	fd, err := syscall.Open(string(d.in(name)), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var buffer [128]byte
	n, _ := syscall.Read(fd, buffer[:])
	return strings.TrimSpace(string(buffer[:max(n, 0)]))
}

func (d dir) count(name string) (n uint64, ok bool) {
	n, err := strconv.ParseUint(d.text(name), 10, 64)
	return n, err == nil
}

// number is zero for what is absent or negative.
func (d dir) number(name string) int {
	n, err := strconv.ParseUint(d.text(name), 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

// target returns the name of what a symbolic link points at.
func (d dir) target(name string) string {
	path, err := os.Readlink(string(d.in(name)))
	if err != nil {
		return ""
	}
	return filepath.Base(path)
}

func (d dir) list() []string {
	entries, _ := os.ReadDir(string(d))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}
