#!/usr/bin/env bash
# Installs KServe, Kubeflow Pipelines and one of our overlays on kubectl's current cluster.
set -euo pipefail
here=$(dirname "$0")
. "$here/common.sh"
check_overlay "${1:-}"
cert_manager=v1.17.0 nvidia_plugin=v0.17.1

# The API server refuses an object until a few seconds after it has got the object's CRD.
apply_platform() {
  local objects
  objects=$(kubectl kustomize "$k8s/platform/$1")
  apply -f - <<<"$objects" 2>/dev/null || { sleep 15 && apply -f - <<<"$objects"; }
}

echo "Installing on $(kubectl config current-context)"
apply -f "https://github.com/cert-manager/cert-manager/releases/download/$cert_manager/cert-manager.yaml"
await cert-manager

apply_platform kserve
await kserve

if [ "$1" != boat ]; then
  apply_platform kubeflow-crds
  apply_platform kubeflow
  # A stock install has these, which k8s/platform leaves out, and applying deletes nothing.
  kubectl delete --ignore-not-found --namespace kubeflow deployment/cache-{server,deployer-deployment} \
    serviceaccount/pipeline-runner rolebinding/pipeline-runner-binding
  kubectl delete --ignore-not-found mutatingwebhookconfiguration/cache-webhook-kubeflow
  await kubeflow
fi
if [[ $1 == prod || $1 == aws ]]; then
  apply -f "https://raw.githubusercontent.com/NVIDIA/k8s-device-plugin/$nvidia_plugin/deployments/static/nvidia-device-plugin.yml"
fi

"$here/install-overlay.sh" "$1"
echo "Installed. Next: hydrofleet setup. See docs/how-to/run-on-kubernetes.md."
