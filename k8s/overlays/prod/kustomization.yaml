# This overlay is for a cluster whose GPU nodes are labelled hydrofleet.io/pool=gpu.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../minio # To use another S3 server, remove this and edit base/addresses.env.
  - gpu-quota.yaml
images: # Put your registry before each newName.
  - {name: hydrofleet-components, newName: hydrofleet-components}
  - {name: hydrofleet-serving, newName: hydrofleet-serving}
patches:
  - target: {kind: StatefulSet, name: minio}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 1Ti}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 8Gi}
  - target: {kind: StatefulSet, name: postgresql}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 50Gi}
  - target: {kind: Deployment, name: mlflow}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/3, value: --workers=4}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4Gi}
