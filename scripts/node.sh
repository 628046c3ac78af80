#!/usr/bin/env bash
# Makes the namespaces for the lab's real node, and runs a command on the node's network.
# The command starts the node's programs (e2e/lab/realnode.go). They all end with it,
# and their files, which are in memory, go too.
#
# The node's root is an unprivileged ID outside its user namespace, so the kubelet cannot
# change the machine's settings or cgroups.
set -euo pipefail
first_id=1000000
unprivileged=(setpriv "--reuid=$first_id" "--regid=$first_id" --clear-groups)
namespaces=(unshare --user --mount --net --pid --ipc --uts --cgroup --fork)
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)

lacks() {
  echo "The real node needs $1. \`make test\` runs without it." >&2
  exit 1
}

if [ -z "${LAB_NODE:-}" ]; then
  [ "$(uname)" = Linux ] || lacks "Linux"
  [ "$(id -u)" = 0 ] || lacks "root, to map 65,536 IDs into its user namespace"
  for controller in "${controllers[@]}"; do
    grep -q "[:,]${controller}[:,]" /proc/self/cgroup || lacks "the $controller controller of cgroup v1"
  done
  unshare --pid --fork --mount-proc true || lacks "a kernel that allows pid and mount namespaces"
  "${unprivileged[@]}" "${namespaces[@]}" true || lacks "a kernel that lets an unprivileged user make namespaces"
  [ "${1:?usage: $0 --check | COMMAND...}" != --check ] || exit 0
  LAB_NODE=starting exec unshare --pid --fork --kill-child --mount-proc "$0" "$@"
fi

# The node's root may be unable to read the checkout, so it finds the programs under /run.
mount -t tmpfs -o "mode=755,uid=$first_id,gid=$first_id" tmpfs /run
mkdir /run/lab /run/tmp
mount --bind -o ro "$(dirname "$0")/../.lab" /run/lab

# The first process reaps the runtime's orphans. It prints its number as this script sees it.
# shellcheck disable=SC2016
read -r LAB_NODE < <(exec "${unprivileged[@]}" "${namespaces[@]}" \
  bash -c 'read -r pid _ </proc/self/stat; echo "$pid"; while :; do sleep 3600; done')
echo "0 $first_id 65536" >"/proc/$LAB_NODE/uid_map"
echo "0 $first_id 65536" >"/proc/$LAB_NODE/gid_map"

nsenter --target "$LAB_NODE" --all bash -eus "${controllers[@]}" <<'SETUP' || lacks "the mount or network device that was refused above"
mount -t proc proc /proc
mount -t sysfs sysfs /sys
for dir in /var/lib /var/log /sys/fs/cgroup; do
  mount -t tmpfs tmpfs "$dir"
done
for controller; do
  mkdir "/sys/fs/cgroup/$controller"
  mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller"
done
mount --make-rshared /
hostname node

# The kubelet wants an address and a default route. The link leads nowhere.
ip link set lo up
ip link add node0 type veth peer name node1
ip address add 10.1.0.1/24 dev node0
ip link set node0 up
ip link set node1 up
ip route add default dev node0
echo 1 >/proc/sys/net/ipv4/ip_forward
SETUP

export LAB_NODE TMPDIR=/run/tmp
# Not by exec: as the first process of a pid namespace, this shell has orphans to reap.
nsenter --target "$LAB_NODE" --net "$@"
