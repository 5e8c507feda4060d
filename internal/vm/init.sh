#!/bin/busybox sh
# The guest's first process. It reads lines of "ID SCRIPT-IN-BASE64" from the control port, and
# answers each with lines of "ID > OUTPUT" and then "ID = STATUS".
set -e
export PATH=/usr/local/bin:/bin HOME=/tmp
/bin/busybox mkdir -p /proc /sys /dev /tmp /run /var
/bin/busybox --install -s /bin
ln -s /run /var/run
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
modprobe -a $(cat /etc/modules)
/usr/local/bin/ip link set lo up

until [ -e /dev/vport0p1 ]; do sleep 0.1; done
exec 3<>/dev/vport0p1
set +e
while read -r id script <&3; do
  (
    echo "$script" | base64 -d >/run/$id.sh
    { sh /run/$id.sh </dev/null 2>&1 3>&-; echo $? >/run/$id.status; } |
      awk -v id=$id '{ print id, ">", $0; fflush() }' >&3
    echo "$id = $(cat /run/$id.status)" >&3
    rm /run/$id.*
  ) &
done
poweroff -f
