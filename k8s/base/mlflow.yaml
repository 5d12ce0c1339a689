apiVersion: v1
kind: Service
metadata: {name: mlflow, namespace: hydrofleet}
spec:
  selector: {app.kubernetes.io/name: mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: mlflow, namespace: hydrofleet}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: mlflow, namespace: hydrofleet}
data:
  auth.ini: |
    [mlflow]
    default_permission = READ
    database_uri = postgresql+psycopg://mlflow@postgresql:5432/mlflow_users
    admin_username = admin
    authorization_function = mlflow.server.auth:authenticate_request_basic_auth
    auth_cache_ttl_seconds = 60
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow, namespace: hydrofleet}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mlflow}
    spec:
      serviceAccountName: mlflow
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: hydrofleet-components:0.1.0
          command: [mlflow, server]
          args:
            - --app-name=basic-auth
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri=postgresql+psycopg://mlflow@postgresql:5432/mlflow
            - --default-artifact-root=$(HYDROFLEET_STORE)/artifacts
            - --no-serve-artifacts
            - --allowed-hosts=mlflow.hydrofleet.svc:5000,localhost:*,127.0.0.1:*
            # A client does not repeat a write that meets a closing connection, and the default is 5 s.
            - --uvicorn-opts=--timeout-keep-alive=86400
          envFrom:
            - configMapRef: {name: hydrofleet}
          env:
            - {name: AWS_SHARED_CREDENTIALS_FILE, value: /etc/s3/credentials}
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /etc/mlflow/auth.ini}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: platform, key: MLFLOW_DATABASE_PASSWORD}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: platform, key: MLFLOW_AUTH_ADMIN_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: platform, key: MLFLOW_FLASK_SERVER_SECRET_KEY}}
          ports: [{containerPort: 5000}]
          startupProbe:
            httpGet: {path: /health, port: 5000}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: auth, mountPath: /etc/mlflow}
            - {name: s3, mountPath: /etc/s3}
            - {name: s3-certificate, mountPath: /etc/s3-certificate}
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: auth, configMap: {name: mlflow}}
        # `hydrofleet setup` makes this Secret later. With pod identity there is none.
        - {name: s3, secret: {secretName: hydrofleet.mlflow, optional: true}}
        - {name: s3-certificate, configMap: {name: s3-certificate, optional: true}}
        - {name: work, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
