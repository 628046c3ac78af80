#!/usr/bin/env bash
# Runs each fuzz target for FUZZTIME. `make test` runs only their seeds.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -Eo '^func Fuzz\w+' -- '*_test.go' | while IFS=: read -r file target; do
  echo "== ${target#func } in $(dirname "$file")"
  go test "./$(dirname "$file")" -run='^$' -fuzz="^${target#func }\$" -fuzztime="${FUZZTIME:-20s}" -fuzzminimizetime=2s | tail -n 30 | grep -v '^fuzz: elapsed'
done
