# Each endpoint serves REST and gRPC over TLS, with the certificate in its USV's Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ServingRuntime}
    patch: |
      - {op: add, path: /spec/containers/0/args/-, value: --tls=/etc/hydrofleet/key}
      - {op: add, path: /spec/containers/0/startupProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/containers/0/readinessProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/containers/0/livenessProbe/httpGet/scheme, value: HTTPS}
