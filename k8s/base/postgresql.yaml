apiVersion: v1
kind: Service
metadata: {name: postgresql, namespace: hydrofleet}
spec:
  selector: {app.kubernetes.io/name: postgresql}
  ports: [{name: postgresql, port: 5432}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: postgresql, namespace: hydrofleet}
data:
  databases.sql: |
    \getenv mlflow MLFLOW_DATABASE_PASSWORD
    \getenv optuna OPTUNA_DATABASE_PASSWORD
    CREATE USER mlflow PASSWORD :'mlflow';
    CREATE USER optuna PASSWORD :'optuna';
    CREATE DATABASE mlflow OWNER mlflow;
    CREATE DATABASE mlflow_users OWNER mlflow;
    CREATE DATABASE optuna OWNER optuna;
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgresql, namespace: hydrofleet}
spec:
  serviceName: postgresql
  selector:
    matchLabels: {app.kubernetes.io/name: postgresql}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgresql}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgresql
          image: postgres:17.10-bookworm
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/17}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: platform, key: POSTGRES_PASSWORD}}
            - name: MLFLOW_DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: platform, key: MLFLOW_DATABASE_PASSWORD}}
            - name: OPTUNA_DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: platform, key: OPTUNA_DATABASE_PASSWORD}}
          ports: [{containerPort: 5432}]
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1]}
            periodSeconds: 3
          livenessProbe:
            tcpSocket: {port: 5432}
            initialDelaySeconds: 120
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: first-start, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: first-start, configMap: {name: postgresql}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
