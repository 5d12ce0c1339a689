# The namespace and the CRDs of Kubeflow Pipelines, without the rights of its cache deployer.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - https://github.com/kubeflow/pipelines/manifests/kustomize/cluster-scoped-resources?ref=2.18.3&timeout=10m
patches:
  - target: {name: ".*cache.*"}
    patch: "{$patch: delete, kind: any, metadata: {name: any}}"
