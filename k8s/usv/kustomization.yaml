# What a cluster needs to run USVs' endpoints, whether it is ashore or on a boat.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - runtime.yaml
  - network-policies.yaml
