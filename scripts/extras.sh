#!/usr/bin/env bash
# Writes the completions and man pages that a release archive holds into bin/extras.
set -euo pipefail
cd "$(dirname "$0")/.."

export CGO_ENABLED=0
rm -rf bin/extras
mkdir -p bin/extras/completions bin/extras/man
go build -trimpath -o bin/extras/kubemint ./cmd/kubemint
for shell in bash:kubemint.bash zsh:_kubemint fish:kubemint.fish powershell:kubemint.ps1; do
  bin/extras/kubemint completion "${shell%:*}" >"bin/extras/completions/${shell#*:}"
done
go run -trimpath -tags manual ./cmd/kubemint bin/extras/man
