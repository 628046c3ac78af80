#!/usr/bin/env bash
# Unpacks the real node's runtime from Debian's packages into .lab/node, without installing them.
# The kubelet and the other Kubernetes programs are in .lab/test.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  containerd runc containernetworking-plugins iptables
  libseccomp2 libip4tc2 libip6tc2 libxtables12 libmnl0 libnetfilter-conntrack3 libnfnetlink0 libnftnl11
)
mkdir -p .lab
prefix=$(cd .lab && pwd -P)/node
if [ "$(cat "$prefix/stamp" 2>/dev/null)" = "${packages[*]}" ]; then
  exit 0
fi
if ! command -v apt-get >/dev/null; then
  echo "The real node needs Debian's packages, and apt-get is not on PATH. \`make test\` runs without it." >&2
  exit 1
fi

echo "Unpacking the node's runtime into .lab/node ..." >&2
umask 022
rm -rf "$prefix"
mkdir -p "$prefix/bin" "$prefix/apt/lists/partial"
cd "$prefix/apt"
apt=(apt-get -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" download "${packages[@]}"
for package in *.deb; do
  dpkg-deb --extract "$package" "$prefix"
done
cd "$prefix"
rm -r apt

ln -s usr/lib/*-linux-gnu libraries
for name in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
  ln -s ../usr/sbin/xtables-nft-multi "bin/$name"
done
printf %s "${packages[*]}" >stamp
