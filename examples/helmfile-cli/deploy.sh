#!/bin/sh
# helmfile without Terraform. Every helm that it starts shares one cached
# credential. The arguments are kubemint's, such as:
#
#   ./deploy.sh --context prod --service-account ci/deployer
exec kubemint run "$@" -- helmfile --file "$(dirname "$0")/helmfile.yaml.gotmpl" sync
