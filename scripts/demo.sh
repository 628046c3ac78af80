#!/usr/bin/env bash
# Runs examples/one-apply in a scratch folder, with a home folder of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH="$PWD/bin:$PWD/.lab/demo/bin:$PATH" TF_CLI_CONFIG_FILE="$PWD/.lab/demo/terraformrc"
export CHECKPOINT_DISABLE=1 HELMFILE_UPGRADE_NOTICE_DISABLED=1 TF_IN_AUTOMATION=1 TF_INPUT=0
# None of your own settings count here, and your keyring is left alone.
unset KUBECONFIG TF_DATA_DIR TF_WORKSPACE "${!KUBE_@}" "${!KUBEMINT_@}" "${!HELM_@}" "${!XDG_@}"
export KUBEMINT_STORE=file

scratch=$(mktemp -d)
clean_up() {
  for cluster in "$scratch"/clusters/*/; do
    if [ -d "$cluster" ]; then lab down "$cluster"; fi
  done
  rm -rf "$scratch"
}
trap clean_up EXIT
mkdir "$scratch/home"
cp -R modules examples "$scratch"
export HOME="$scratch/home" TF_VAR_clusters="$scratch/clusters"
cd "$scratch/examples/one-apply"
rm -rf .terraform .terraform.lock.hcl terraform.tfstate

step() { printf '\n== %s\n\n' "$1"; }
# Terraform's progress lines, and all of any error.
progress() { grep --line-buffered -E ': (Creation|Read|Destruction) complete|^(Apply|Destroy) complete'; }

step "One apply: start a cluster, then deploy with the kubernetes provider, the helm provider and helmfile"
terraform init >/dev/null
terraform apply -auto-approve -no-color | progress

step "The renewals"
lab report "$scratch"/clusters/*/

step "A second plan"
terraform plan -detailed-exitcode -no-color | grep 'No changes'

step "Destroy"
terraform destroy -auto-approve -no-color | progress
