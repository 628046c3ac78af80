#!/usr/bin/env bash
# Runs each fuzz target for FUZZTIME. `make test` runs only their seeds.
# The default is a count: Go 1.26 sometimes reports the end of a duration as a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -Eo '^func Fuzz\w+' -- '*_test.go' | while IFS=: read -r file target; do
  echo "== ${target#func } in $(dirname "$file")"
  go test "./$(dirname "$file")" -run='^$' -fuzz="^${target#func }\$" -fuzztime="${FUZZTIME:-30000x}" -fuzzminimizetime=20x | tail -n 30 | grep -v '^fuzz: elapsed'
done
