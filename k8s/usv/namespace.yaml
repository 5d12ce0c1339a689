apiVersion: v1
kind: Namespace
metadata:
  name: hydrofleet
  labels:
    app.kubernetes.io/part-of: hydrofleet # The S3 server admits pods by this label.
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# A USV's pod has no rights at all.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hydrofleet-usv, namespace: hydrofleet}
automountServiceAccountToken: false
