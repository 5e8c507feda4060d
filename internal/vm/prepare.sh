#!/bin/sh
# Usage: prepare.sh KIT
# Installs from Debian what the tests on Soft-RoCE need and this machine lacks, and unpacks the
# guest's kernel and shell in the folder KIT. Those two are never installed: their packages would
# change how this machine boots.
set -eu
kit=${1:?usage: prepare.sh KIT}
PATH=$PATH:/usr/sbin:/sbin

if [ "$(dpkg --print-architecture 2>/dev/null)" != amd64 ]; then
  echo "The tests on Soft-RoCE need Debian on amd64: the guest borrows this machine's libraries." >&2
  exit 1
fi

missing=
for package in qemu-system-x86 tshark gcc libc6-dev libibverbs-dev ibverbs-providers iproute2 kmod; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' $package 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || [ ! -d "$kit" ] || exit 0

as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update -qq
if [ -n "$missing" ]; then
  echo "Installing$missing"
  # shellcheck disable=SC2086 # a list of words
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
fi
[ ! -d "$kit" ] || exit 0

kernel=$(LC_ALL=C apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2; exit }')
echo "Unpacking ${kernel:?apt knows no linux-image-amd64; check its sources} in $kit"
work=$(mktemp -d)
trap 'rm -rf "$work" "$kit.new"' EXIT
(cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$kernel" busybox-static)
for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$work/root"; done
depmod -b "$work/root" "${kernel#linux-image-}"

# The kit appears whole or not at all.
mkdir -p "$kit.new"
mv "$work"/root/boot/vmlinuz-* "$kit.new/vmlinuz"
mv "$work/root/bin/busybox" "$work/root/lib/modules" "$kit.new"
mv "$kit.new" "$kit"
