# What the prod and aws overlays share.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - gpu-quota.yaml
components:
  - ../tls/endpoints
patches:
  - target: {kind: StatefulSet, name: postgresql}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 50Gi}
  - target: {kind: Deployment, name: mlflow}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/3, value: --workers=4}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4Gi}
