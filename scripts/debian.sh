#!/usr/bin/env bash
# Makes sure that the tests can start a Secret Service, an SSH server and a network namespace.
# These come from the system's own packages. macOS and Windows bring their own keyring.
set -euo pipefail
packages=(gnome-keyring dbus openssh-server iproute2 socat procps)

missing() {
  for program in gnome-keyring-daemon dbus-run-session /usr/sbin/sshd ip socat pkill; do
    command -v "$program" >/dev/null || return 0
  done
  return 1
}

if [ "$(uname)" != Linux ] || ! missing; then
  exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "The tests need some of the system's programs. On Debian or Ubuntu:" >&2
  echo "  sudo apt-get install ${packages[*]}" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${packages[@]}" >/dev/null
