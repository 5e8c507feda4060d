package vm

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed init.sh
var initScript []byte

// modules are loaded in this order. Soft-RoCE needs crc32_generic and does not say so.
var modules = []string{"virtio_pci", "virtio_console", "virtio_net", "veth", "dummy", "8021q", "crc32_generic", "rdma_rxe"}

// An Image is a kernel and the files that it starts with. Any number of machines can boot one.
type Image struct {
	kit, initramfs string
}

// Build makes an image in dir from the kit that prepare.sh unpacked. Beside busybox, ip, rdma and
// libibverbs, it has on its PATH the given programs, which map a name to a file of this machine.
func Build(ctx context.Context, kit, dir string, programs map[string]string) (Image, error) {
	kit, err := filepath.Abs(kit)
	if err != nil {
		return Image{}, err
	}
	files, err := contents(ctx, kit, programs)
	if err != nil {
		return Image{}, fmt.Errorf("guest image: %w; 'make guest' fetches what it is made from", err)
	}
	root, err := os.MkdirTemp(dir, "root")
	if err != nil {
		return Image{}, err
	}
	defer os.RemoveAll(root)

	written := map[string][]byte{"/init": initScript, "/etc/modules": []byte(strings.Join(modules, "\n"))}
	for path, source := range files {
		if written[path], err = os.ReadFile(source); err != nil {
			return Image{}, fmt.Errorf("guest image: %w", err)
		}
	}
	for path, data := range written {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return Image{}, err
		}
		if err := os.WriteFile(path, data, 0o755); err != nil {
			return Image{}, err
		}
	}
	image := Image{kit: kit, initramfs: root + ".cpio"}
	return image, image.pack(ctx, root)
}

// contents maps each path in the guest to the file of this machine that goes there.
func contents(ctx context.Context, kit string, programs map[string]string) (map[string]string, error) {
	files, err := moduleFiles(kit)
	if err != nil {
		return nil, err
	}
	const driver = "/etc/libibverbs.d/rxe.driver"
	files[driver] = driver
	files["/bin/busybox"] = filepath.Join(kit, "busybox")

	// libibverbs loads its provider, and glibc its unwinder, at run time: ldd shows neither.
	linked := map[string]string{"/usr/local/bin/ip": "/bin/ip", "/usr/local/bin/rdma": "/usr/bin/rdma"}
	for _, pattern := range []string{"/usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so", "/lib/x86_64-linux-gnu/libgcc_s.so.1"} {
		found, _ := filepath.Glob(pattern)
		if len(found) == 0 {
			return nil, fmt.Errorf("%s: %w", pattern, fs.ErrNotExist)
		}
		linked[found[0]] = found[0]
	}
	for name, source := range programs {
		linked["/usr/local/bin/"+name] = source
	}
	maps.Copy(files, linked)
	for _, source := range linked {
		// ldd fails on a static program, which needs nothing.
		listed, _ := exec.CommandContext(ctx, "ldd", source).Output()
		for _, library := range libraryLine.FindAllSubmatch(listed, -1) {
			files[string(library[1])] = string(library[1])
		}
	}
	return files, nil
}

var libraryLine = regexp.MustCompile(`(/\S+) \(0x`)

// moduleFiles lists the modules, those that they depend on, and the index that modprobe reads.
func moduleFiles(kit string) (map[string]string, error) {
	releases, err := os.ReadDir(filepath.Join(kit, "modules"))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, release := range releases {
		from, to := filepath.Join(kit, "modules", release.Name()), filepath.Join("/lib/modules", release.Name())
		index, err := os.ReadFile(filepath.Join(from, "modules.dep"))
		if err != nil {
			return nil, err
		}
		files[filepath.Join(to, "modules.dep")] = filepath.Join(from, "modules.dep")
		for line := range strings.Lines(string(index)) {
			for _, module := range modules {
				if !strings.Contains(line, "/"+module+".ko:") {
					continue
				}
				for file := range strings.FieldsSeq(strings.Replace(line, ":", " ", 1)) {
					files[filepath.Join(to, file)] = filepath.Join(from, file)
				}
			}
		}
	}
	return files, nil
}

func (i Image) busybox() string { return filepath.Join(i.kit, "busybox") }

func (i Image) pack(ctx context.Context, root string) error {
	var list, complaints bytes.Buffer
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(&list, path)
		return err
	})
	if err != nil {
		return err
	}
	archive, err := os.Create(i.initramfs)
	if err != nil {
		return err
	}
	defer archive.Close()
	cpio := exec.CommandContext(ctx, i.busybox(), "cpio", "-o", "-H", "newc", "-R", "0:0")
	cpio.Dir, cpio.Stdin, cpio.Stdout, cpio.Stderr = root, &list, archive, &complaints
	if err := cpio.Run(); err != nil {
		return fmt.Errorf("pack %s: %w: %s", i.initramfs, err, &complaints)
	}
	return archive.Close()
}
