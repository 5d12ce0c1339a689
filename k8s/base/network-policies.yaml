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
    - ports: [{port: 80}] # EKS's pod identity agent
      to: [{ipBlock: {cidr: 169.254.170.23/32}}]
