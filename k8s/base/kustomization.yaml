apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../usv
  - postgresql.yaml
  - mlflow.yaml
  - rbac.yaml
  - admission.yaml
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
