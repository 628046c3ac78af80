#!/usr/bin/env bash
# Runs examples/provider in a scratch folder, with a home folder of its own.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH="$PWD/bin:$PWD/.lab/demo/bin:$PATH"
export CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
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
terraform-provider-kubemint install --dir "$scratch/mirror" >/dev/null
ln -s "$PWD/.lab/demo/mirror" "$scratch/lab-mirror"
export TF_CLI_CONFIG_FILE="$scratch/terraformrc"
cat >"$TF_CLI_CONFIG_FILE" <<EOF
provider_installation {
  filesystem_mirror { path = "../../mirror" }
  filesystem_mirror { path = "../../lab-mirror" }
}
EOF
cd "$scratch/examples/provider"
rm -rf .terraform .terraform.lock.hcl terraform.tfstate

step() { printf '\n== %s\n\n' "$1"; }
# Terraform's progress lines, and all of any error.
progress() { grep --line-buffered -E ': (Creation|Modifications|Destruction) complete|^Plan:|^(Apply|Destroy) complete'; }

step "One saved plan: start a cluster, install a CRD with helm, and create two kubernetes_manifests"
terraform init >/dev/null
terraform plan -out=first.tfplan -no-color | grep '^Plan:'
terraform apply -no-color first.tfplan | progress

step "The next plan"
terraform plan -detailed-exitcode -no-color | grep 'No changes'

step "One apply: change the cluster, which makes its kubeconfig unknown, change one release and remove another"
export TF_VAR_cluster_tag=changed TF_VAR_greeting=again TF_VAR_releases='["web"]'
terraform apply -auto-approve -no-color | progress

step "The tokens, which last 8 seconds each"
lab report "$scratch"/clusters/*/

step "Destroy"
terraform destroy -auto-approve -no-color | progress
