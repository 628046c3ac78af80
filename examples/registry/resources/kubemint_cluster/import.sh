#!/bin/sh
# Any ID will do. The import takes the cluster that the provider's settings lead to.
terraform import kubemint_cluster.this current
