#!/usr/bin/env bash
# Installs the programs for the demo or the tests from conda-forge, into
# .lab/demo or .lab/test. A second run with the same list does nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  etcd=3.4.16 kubernetes-server=1.34.3 terraform=1.15.5 kubernetes-helm=4.2.0 helmfile=1.5.2
  terraform-provider-external=2.4.0 terraform-provider-kubernetes=3.1.0
  terraform-provider-helm=3.1.2 terraform-provider-time=0.14.0
)
case "${1:-}" in
  demo) ;;
  # An API server two minor versions from the provider's built-in kinds, and the providers' previous major versions. "test" installs them too.
  older) packages=(kubernetes-server=1.32.3 terraform-provider-kubernetes=2.37.1 terraform-provider-helm=2.17.0) ;;
  test)
    scripts/lab.sh older
    packages+=(
      opentofu=1.11.5 terragrunt=1.0.6 kubernetes-client=1.34.3 terraform-provider-local=2.9.0
      postgresql=18.6 terraform-provider-postgresql=1.26.0 terraform-provider-kubectl=2.1.3
      terraform-provider-aws=6.46.0 terraform-provider-azurerm=4.74.0 terraform-provider-google=7.33.0
      vault=2.0.1 awscli=2.36.47 aws-iam-authenticator=1.11.5
      golangci-lint=2.12.2 shellcheck=0.11.0 goreleaser=2.11.2 actionlint=1.7.12
    )
    ;;
  *) echo "usage: $0 demo|test|older" >&2; exit 2 ;;
esac

mkdir -p .lab
prefix=$(cd .lab && pwd -P)/$1 # .lab may be a link that several checkouts share
stamp="$prefix ${packages[*]}"
if [ "$(cat "$prefix/stamp" 2>/dev/null)" = "$stamp" ]; then
  exit 0
fi

installer=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "The lab's programs come from conda-forge, but none of micromamba, mamba and conda is on PATH." >&2
  echo "Install one (https://mamba.readthedocs.io has micromamba, a single file) and run this again." >&2
  exit 1
}
echo "Installing the lab's programs into .lab/$1 ..." >&2
rm -rf "$prefix"
"$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2

shopt -s nullglob
# The providers lie under Terraform's registry name. OpenTofu looks under its own.
for file in "$prefix"/plugins/registry.terraform.io/hashicorp/*/*/*/*; do
  for registry in registry.terraform.io registry.opentofu.org; do
    link=$prefix/mirror/$registry/${file#"$prefix"/plugins/registry.terraform.io/}
    # Their names in the registries.
    link=${link/hashicorp\/postgresql/cyrilgdn/postgresql}
    link=${link/hashicorp\/kubectl/alekc/kubectl}
    # OpenTofu's registry leaves the version out of the file's name, from which client-go makes its User-Agent.
    [ "$registry" = registry.terraform.io ] || link=${link%_v*}
    mkdir -p "$(dirname "$link")"
    ln "$file" "$link"
  done
done
escaped=$(printf %s "$prefix/mirror" | sed -e 's/[\\"]/\\&/g' -e 's/\([$%]\){/\1\1{/g')
printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' "$escaped" >"$prefix/terraformrc"
printf %s "$stamp" >"$prefix/stamp"
