# KServe's controller for InferenceServices, in Standard mode and with no ingress.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - https://github.com/kserve/kserve/config/overlays/standalone/kserve?ref=v0.21.0&timeout=10m
images:
  - {name: kserve/kserve-controller, newTag: v0.21.0}
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: inferenceservice-config, namespace: kserve}
      data:
        deploy: '{"defaultDeploymentMode": "Standard"}'
        ingress: '{"ingressGateway": "none/none", "disableIngressCreation": true}'
  # A boat must be able to start it with no link to a registry.
  - target: {kind: Deployment, name: kserve-controller-manager}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: IfNotPresent}
