#!/usr/bin/env bash
# Applies one of our overlays to a cluster that has KServe and Kubeflow, and waits for its pods.
set -euo pipefail
here=$(dirname "$0")
. "$here/common.sh"
check_overlay "${1:-}"

apply -k "$k8s/overlays/$1"
[ "$1" != boat ] || exit 0
"$here/make-secrets.sh"
await hydrofleet
secret platform MLFLOW_PIPELINE_PASSWORD |
  kubectl exec --stdin deployment/mlflow --namespace hydrofleet -- \
    python -W ignore -m hydrofleet.registry.accounts
