#!/usr/bin/env bash
# Installs Kubeflow Pipelines, KServe and one of our overlays on kubectl's current cluster.
set -euo pipefail
overlay="$(dirname "$0")/../k8s/overlays/${1:?Give an overlay: dev or prod.}"
[ -d "$overlay" ] || { echo "No overlay $1. Choose dev or prod." >&2; exit 2; }

kfp=2.17.0 kserve=v0.20.0 cert_manager=v1.17.0 nvidia_plugin=v0.17.1
apply() { kubectl apply --server-side --force-conflicts "$@"; }
await() { kubectl wait deployment --all --namespace "$1" --for=condition=Available --timeout=20m; }

echo "Installing on $(kubectl config current-context)"
apply -f "https://github.com/cert-manager/cert-manager/releases/download/$cert_manager/cert-manager.yaml"
await cert-manager

kubectl create namespace kserve --dry-run=client --output yaml | apply -f -
for part in kserve-crds kserve; do
  apply -f "https://github.com/kserve/kserve/releases/download/$kserve/$part.yaml"
done
kubectl patch configmap inferenceservice-config --namespace kserve --type merge --patch '{"data": {
  "deploy": "{\"defaultDeploymentMode\": \"Standard\"}",
  "ingress": "{\"ingressGateway\": \"none/none\", \"disableIngressCreation\": true}"}}'
await kserve

apply -k "https://github.com/kubeflow/pipelines/manifests/kustomize/cluster-scoped-resources?ref=$kfp&timeout=10m"
kubectl wait crd/applications.app.k8s.io --for=condition=established
apply -k "https://github.com/kubeflow/pipelines/manifests/kustomize/env/platform-agnostic?ref=$kfp&timeout=10m"
await kubeflow

if [ "$1" = prod ]; then
  apply -f "https://raw.githubusercontent.com/NVIDIA/k8s-device-plugin/$nvidia_plugin/deployments/static/nvidia-device-plugin.yml"
fi

apply -k "$overlay"
"$(dirname "$0")/make-secrets.sh"
echo "Installed. Next: hydrofleet setup. See docs/how-to/run-on-kubernetes.md."
