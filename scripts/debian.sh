#!/usr/bin/env bash
# Makes sure that the tests can start a Secret Service. conda-forge has none.
# macOS and Windows bring their own keyring.
set -euo pipefail

if [ "$(uname)" != Linux ] || { command -v gnome-keyring-daemon && command -v dbus-run-session; } >/dev/null; then
  exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
  echo "The tests need gnome-keyring-daemon and dbus-run-session. On Debian or Ubuntu:" >&2
  echo "  sudo apt-get install gnome-keyring dbus" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends gnome-keyring dbus >/dev/null
