# Kubeflow Pipelines, with only the parts that hydrofleet uses.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - https://github.com/kubeflow/pipelines/manifests/kustomize/env/platform-agnostic?ref=2.18.3&timeout=10m
patches:
  # The cache server waits for a certificate that EKS never signs. The account pipeline-runner may
  # create any pod, and read every Secret in the namespace.
  - target: {name: ".*cache.*|pipeline-runner.*"}
    patch: &delete "{$patch: delete, kind: any, metadata: {name: any}}"
  - target: {kind: Deployment, name: metadata-writer|ml-pipeline-viewer-crd|ml-pipeline-visualizationserver}
    patch: *delete
  # Runs get our account without naming it, and Kubeflow refuses any other.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: ml-pipeline, namespace: kubeflow}
      spec:
        template:
          spec:
            containers:
              - name: ml-pipeline-api-server
                env: [{name: DEFAULTPIPELINERUNNERSERVICEACCOUNT, value: hydrofleet-pipeline}]
  # A version 1 pipeline is a raw Argo workflow, whose steps can name any account.
  - target: {kind: ConfigMap, name: pipeline-install-config}
    patch: |
      - {op: replace, path: /data/BLOCK_V1_PIPELINES, value: "true"}
  - target: {kind: Deployment, name: seaweedfs}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -master.telemetry=false}
  # By default, Argo waits up to 10 s before each of the two pods that a step takes.
  - target: {kind: Deployment, name: workflow-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: DEFAULT_REQUEUE_TIME, value: 2s}}
