apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - postgresql.yaml
  - mlflow.yaml
  - runtime.yaml
  - rbac.yaml
  - network-policies.yaml
generatorOptions:
  disableNameSuffixHash: true # The pipelines and the runtime refer to these by name.
configMapGenerator:
  - name: hydrofleet
    namespace: hydrofleet
    envs: [addresses.env]
  - name: hydrofleet
    namespace: kubeflow
    envs: [addresses.env]
