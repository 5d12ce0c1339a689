# For the EKS cluster and the bucket of infra/aws. The pipelines and MLflow have pod identity.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../production
configMapGenerator:
  - name: hydrofleet
    namespace: hydrofleet
    behavior: merge
    envs: [addresses.env]
  - name: hydrofleet
    namespace: kubeflow
    behavior: merge
    envs: [addresses.env]
images: # Put your registry before each newName.
  - {name: hydrofleet-components, newName: hydrofleet-components}
  - {name: hydrofleet-serving, newName: hydrofleet-serving}
