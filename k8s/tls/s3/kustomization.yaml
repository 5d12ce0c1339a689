# The S3 server takes only TLS, with the certificate from infra/make-secrets.sh, which clients trust.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: hydrofleet
    namespace: hydrofleet
    behavior: merge
    envs: [addresses.env]
  - name: hydrofleet
    namespace: kubeflow
    behavior: merge
    envs: [addresses.env]
patches:
  - target: {kind: StatefulSet, name: s3}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -s3.cert.file=/etc/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -s3.key.file=/etc/tls/tls.key}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: tls, mountPath: /etc/tls}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: tls, secret: {secretName: s3-tls}}}
  # Boats that are not in the cluster may connect too.
  - target: {kind: NetworkPolicy, name: s3}
    patch: |
      - {op: remove, path: /spec/ingress/0/from}
