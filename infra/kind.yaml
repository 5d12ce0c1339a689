# A cluster with one node ashore and three USVs: kind create cluster --config infra/kind.yaml
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: hydrofleet
nodes:
  - role: control-plane
  - role: worker
  - {role: worker, labels: {hydrofleet.io/usv: usv-1}}
  - {role: worker, labels: {hydrofleet.io/usv: usv-2}}
  - {role: worker, labels: {hydrofleet.io/usv: usv-3}}
