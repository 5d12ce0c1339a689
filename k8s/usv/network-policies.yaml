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
