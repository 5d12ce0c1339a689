# This overlay is for kind, which has no GPUs. Give submit and schedule --gpus 0.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../minio
patches:
  - target: {kind: ServingRuntime}
    patch: |
      - {op: replace, path: /spec/containers/0/resources/requests/cpu, value: 100m}
