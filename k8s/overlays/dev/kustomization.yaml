# For a small cluster with no GPUs, such as kind. Nothing in it uses TLS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../seaweedfs
patches:
  - target: {kind: ServingRuntime}
    patch: |
      - {op: replace, path: /spec/containers/0/resources/requests/cpu, value: 50m}
      - {op: replace, path: /spec/containers/0/resources/requests/memory, value: 512Mi}
