# For a cluster that has its own S3 server, and GPU nodes labelled hydrofleet.io/pool=gpu.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../production
components: # To use another S3 server, remove both, and add its AWS_ENDPOINT_URL to base/addresses.env.
  - ../../seaweedfs
  - ../../tls/s3
images: # Put your registry before each newName.
  - {name: hydrofleet-components, newName: hydrofleet-components}
  - {name: hydrofleet-serving, newName: hydrofleet-serving}
patches:
  - target: {kind: StatefulSet, name: s3}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 1Ti}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 8Gi}
