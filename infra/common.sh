# What the install scripts share.
k8s=$(dirname "${BASH_SOURCE[0]}")/../k8s

fail() { echo "$*" >&2; exit 2; }
apply() { kubectl apply --server-side --force-conflicts "$@"; }

# Waits for every Deployment and StatefulSet in a namespace, except the USVs', which may be at sea.
await() {
  kubectl rollout status deployment,statefulset --namespace "$1" --selector '!hydrofleet.io/usv' \
    --timeout=20m || { kubectl get pods --namespace "$1" >&2; fail "The pods in $1 did not start."; }
}

check_overlay() {
  [ -f "$k8s/overlays/$1/kustomization.yaml" ] || fail "Choose an overlay:" $(ls "$k8s/overlays")
  local objects
  objects=$(kubectl kustomize "$k8s/overlays/$1")
  [[ $objects != *CHANGE-ME* ]] || fail "First fill in k8s/overlays/$1/addresses.env."
  # Pointing a cluster at a new, empty server would hide its models and its split ledger.
  if [[ $objects == *s3.hydrofleet.svc* ]] &&
    [ -n "$(kubectl get statefulset minio --namespace hydrofleet --ignore-not-found)" ]; then
    fail "This cluster keeps its data in MinIO. CHANGELOG.md says how to keep that or move from it."
  fi
}

# Prints one value of a Secret in our namespace, or nothing if there is none.
secret() {
  kubectl get secret "$1" --namespace hydrofleet --ignore-not-found \
    --output "jsonpath={.data.${2//./\\.}}" | base64 --decode
}
