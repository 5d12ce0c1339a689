apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata: {name: hydrofleet, namespace: hydrofleet}
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  supportedModelFormats: [{name: hydrofleet}]
  protocolVersions: [v1, v2, grpc-v2]
  containers:
    - name: kserve-container
      image: hydrofleet-serving:0.1.0
      command: [hydrofleet, serve]
      args: [--host=0.0.0.0, --port=8080, --grpc-port=8081]
      envFrom:
        - configMapRef: {name: hydrofleet}
      env:
        - {name: HYDROFLEET_HOME, value: /mnt/models} # KServe mounts the USV's volume here.
        - {name: HOME, value: /tmp}
        - {name: OMP_NUM_THREADS, value: "2"}
      terminationMessagePolicy: FallbackToLogsOnError # so that a failed rollout can say why
      ports:
        - {name: http, containerPort: 8080, protocol: TCP}
        - {name: grpc, containerPort: 8081, protocol: TCP}
      startupProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
        failureThreshold: 900 # The first start fetches the model from shore.
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
        timeoutSeconds: 10
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {cpu: "2", memory: 3Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts: [{name: s3-certificate, mountPath: /etc/s3-certificate}]
  volumes: [{name: s3-certificate, configMap: {name: s3-certificate, optional: true}}]
