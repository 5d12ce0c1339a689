# An S3 server in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - seaweedfs.yaml
configMapGenerator:
  - name: hydrofleet
    namespace: hydrofleet
    behavior: merge
    envs: [addresses.env]
  - name: hydrofleet
    namespace: kubeflow
    behavior: merge
    envs: [addresses.env]
