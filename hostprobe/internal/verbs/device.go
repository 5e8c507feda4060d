//go:build verbs && cgo && linux

package verbs

/*
#cgo LDFLAGS: -libverbs
#include <errno.h>
#include <stdlib.h>
#include <infiniband/verbs.h>

// Without this, libibverbs refuses to free the objects of a device that was
// removed. It is set here because setenv is unsafe once there are threads.
__attribute__((constructor)) static void allow_freeing(void) {
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
}

struct event { int error, kind, port; };

static struct event next_event(struct ibv_context *context) {
	struct ibv_async_event got;
	if (ibv_get_async_event(context, &got))
		return (struct event){.error = errno ? errno : EIO};
	struct event event = {.kind = got.event_type, .port = got.element.port_num};
	ibv_ack_async_event(&got);
	return event;
}

struct reading { int error; uint64_t ticks; };

static struct reading read_clock(struct ibv_context *context) {
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int error = ibv_query_rt_values_ex(context, &values);
	if (!error && !(values.comp_mask & IBV_VALUES_MASK_RAW_CLOCK))
		error = EOPNOTSUPP;
	return (struct reading){error, (uint64_t)values.raw_clock.tv_sec * 1000000000 + values.raw_clock.tv_nsec};
}
*/
import "C"

import (
	"errors"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Device is an open RDMA device.
type Device struct {
	context *C.struct_ibv_context
	// entry is its folder in sysfs, and inode that folder's, or zero if it cannot be
	// seen. A later device may get the same name.
	entry string
	inode uint64
}

// Open opens the device with a name such as "mlx5_0".
func Open(name string) (*Device, error) {
	var count C.int
	list, err := C.ibv_get_device_list(&count)
	if list == nil {
		if errors.Is(err, unix.ENOSYS) {
			return nil, unlisted(name)
		}
		return nil, failed("ibv_get_device_list", err)
	}
	defer C.ibv_free_device_list(list)
	for _, device := range unsafe.Slice(list, count) {
		if C.GoString(C.ibv_get_device_name(device)) != name {
			continue
		}
		context, err := C.ibv_open_device(device)
		if context == nil {
			return nil, failedToOpen(C.GoString(&device.dev_name[0]), err)
		}
		d := &Device{context: context, entry: C.GoString(&device.dev_path[0])}
		d.inode, _ = inode(d.entry)
		if err := unix.SetNonblock(int(context.async_fd), true); err != nil {
			return nil, errors.Join(failed("fcntl", err), d.Close())
		}
		return d, nil
	}
	return nil, unlisted(name)
}

// Close closes the device.
func (d *Device) Close() error {
	if code, err := C.ibv_close_device(d.context); code != 0 {
		return failed("ibv_close_device", err)
	}
	return nil
}

// Leaving reports whether the device is being removed. A driver that cannot take
// itself from its users, such as Soft-RoCE, sends no event: the kernel waits for Close.
func (d *Device) Leaving() bool {
	now, err := inode(d.entry)
	return d.inode != 0 && (errors.Is(err, unix.ENOENT) || err == nil && now != d.inode)
}

func inode(path string) (uint64, error) {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	return info.Ino, err
}

// NextEvent takes the oldest event, and never blocks.
func (d *Device) NextEvent() (Event, error) {
	event := C.next_event(d.context)
	switch event.error {
	case 0:
	case C.EAGAIN:
		return Event{}, nil
	default:
		return Event{}, check("ibv_get_async_event", int(event.error))
	}
	switch event.kind {
	case C.IBV_EVENT_PORT_ACTIVE, C.IBV_EVENT_PORT_ERR, C.IBV_EVENT_GID_CHANGE:
		return Event{Kind: PortChanged, Port: int(event.port)}, nil
	case C.IBV_EVENT_DEVICE_FATAL:
		return Event{Kind: DeviceFailed}, nil
	case C.IBV_EVENT_CQ_ERR:
		return Event{Kind: CompletionsLost}, nil
	}
	return Event{Kind: OtherEvent}, nil
}

// GID returns the address at an index of a port's table, or the zero address if
// no RoCE v2 GID is there.
func (d *Device) GID(port, index int) (netip.Addr, error) {
	var entry C.struct_ibv_gid_entry
	code := C.ibv_query_gid_ex(d.context, C.uint32_t(port), C.uint32_t(index), &entry, 0)
	if code == 0 && entry.gid_type == C.IBV_GID_TYPE_ROCE_V2 {
		return netip.AddrFrom16(entry.gid).Unmap(), nil
	}
	if code == C.ENODATA {
		return netip.Addr{}, nil
	}
	return netip.Addr{}, check("ibv_query_gid_ex", int(code))
}

// Clock asks the device about its clock.
func (d *Device) Clock() Clock {
	var attributes C.struct_ibv_device_attr_ex
	if C.ibv_query_device_ex(d.context, nil, &attributes) != 0 || attributes.hca_core_clock == 0 || attributes.completion_timestamp_mask == 0 {
		return Clock{}
	}
	if _, err := d.ReadClock(); err != nil {
		return Clock{}
	}
	return Clock{KiloHertz: uint64(attributes.hca_core_clock), Mask: uint64(attributes.completion_timestamp_mask)}
}

// ReadClock returns the ticks of the device's clock now.
func (d *Device) ReadClock() (uint64, error) {
	reading := C.read_clock(d.context)
	return uint64(reading.ticks), check("ibv_query_rt_values_ex", int(reading.error))
}
