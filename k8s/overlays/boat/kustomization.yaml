# For a boat that is its own cluster, and pulls its models from shore.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../usv
components:
  - ../../tls/endpoints
configMapGenerator:
  - name: hydrofleet
    namespace: hydrofleet
    envs: [addresses.env]
    options: {disableNameSuffixHash: true}
images: # Put your registry before newName.
  - {name: hydrofleet-serving, newName: hydrofleet-serving}
