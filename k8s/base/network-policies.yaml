# All traffic but DNS is denied, unless another policy allows it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default, namespace: hydrofleet}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgresql, namespace: hydrofleet}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postgresql}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mlflow}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kubeflow}
          podSelector:
            matchLabels: {app.kubernetes.io/name: hydrofleet-pipeline}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow, namespace: hydrofleet}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 5000}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kubeflow}
          podSelector:
            matchLabels: {app.kubernetes.io/name: hydrofleet-pipeline}
  egress:
    - ports: [{port: 5432}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: postgresql}
    - ports: [{port: 9000}, {port: 443}] # S3
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: usvs, namespace: hydrofleet}
spec:
  podSelector:
    matchExpressions: [{key: hydrofleet.io/usv, operator: Exists}]
  policyTypes: [Ingress, Egress]
  ingress: # Any source may connect, as the endpoint checks a token and the link checks keys.
    - ports: [{port: 8080}, {port: 8081}, {port: 7447, protocol: UDP}]
  egress:
    - ports: [{port: 9000}, {port: 443}] # S3
    - ports: [{port: 1024, endPort: 65535, protocol: UDP}] # the other USVs
