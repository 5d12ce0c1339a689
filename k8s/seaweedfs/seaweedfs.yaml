apiVersion: v1
kind: Service
metadata: {name: s3, namespace: hydrofleet}
spec:
  selector: {app.kubernetes.io/name: s3}
  ports: [{name: s3, port: 9000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: s3, namespace: hydrofleet}
spec:
  serviceName: s3
  selector:
    matchLabels: {app.kubernetes.io/name: s3}
  template:
    metadata:
      labels: {app.kubernetes.io/name: s3}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: seaweedfs
          image: ghcr.io/chrislusf/seaweedfs:4.54
          workingDir: /data
          command: [weed, server]
          args:
            - -dir=/data
            # Only the S3 port asks for credentials, so the others stay inside the pod.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.peers=none
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0 # as many as the disk holds
            - -volume.preStopSeconds=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=9000
            - -s3.port.iceberg=0
            - -s3.iam.readOnly=false # for `hydrofleet setup`
          env:
            - {name: AWS_ACCESS_KEY_ID, value: root}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: platform, key: S3_ROOT_PASSWORD}}
            - name: WEED_JWT_FILER_SIGNING_KEY
              valueFrom: {secretKeyRef: {name: platform, key: S3_SIGNING_KEY}}
          ports: [{containerPort: 9000}]
          readinessProbe:
            httpGet: {path: /status, port: 9000}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: 9000}
            initialDelaySeconds: 120
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: s3, namespace: hydrofleet}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: s3}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9000}]
      from:
        - namespaceSelector:
            matchLabels: {app.kubernetes.io/part-of: hydrofleet}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kubeflow}
          podSelector:
            matchLabels: {app.kubernetes.io/name: hydrofleet-pipeline}
