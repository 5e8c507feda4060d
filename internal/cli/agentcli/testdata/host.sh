# Sourced in new user, network and mount namespaces. It cables three NICs to a router, and
# gives them addresses and nothing else.
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
ip netns add router
ip netns exec router sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0
sysctl -qw net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.accept_local=0 net.ipv4.conf.default.accept_local=0
for i in 0 1 2; do
	ip link add rail$i up type veth peer name port$i netns router
	ip address add 10.$i.0.101/24 dev rail$i
	ip -n router address add 10.$i.0.1/24 dev port$i
	ip -n router link set port$i up
done
until [ "$(ip link | grep -c 'rail.*state UP')" = 3 ]; do sleep 0.05; done

# agent prefixes each line of output with a label, and adds the exit status.
agent() {
	label=$1
	shift
	{ weft-agent --interfaces 'rail*' "$@" 2>&1 && echo "exit 0" || echo "exit $?"; } | sed "s/^/$label: /"
}

mesh() {
	label=$1
	shift
	agent "$label" mesh --duration 300ms --timeout 100ms "$@"
}

# cure runs the commands that doctor advises.
cure() {
	weft-agent --interfaces 'rail*' doctor | grep -E '^ +(ip (-6 )?(route|link set)|sysctl) ' | sh -e >/dev/null
}
