apiVersion: v1
kind: ServiceAccount
metadata: {name: hydrofleet-pipeline, namespace: kubeflow}
---
# Argo and KFP's driver need these rights to run a task.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hydrofleet-pipeline, namespace: kubeflow}
rules:
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kfp-launcher], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [mlpipeline-minio-artifact], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hydrofleet-pipeline, namespace: kubeflow}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hydrofleet-pipeline}
subjects: [{kind: ServiceAccount, name: hydrofleet-pipeline, namespace: kubeflow}]
---
# admission.yaml limits what these objects may hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hydrofleet-deploy, namespace: hydrofleet}
rules:
  - {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [list, create, patch]}
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, services], verbs: [create, patch]}
  - {apiGroups: [""], resources: [configmaps, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hydrofleet-deploy, namespace: hydrofleet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hydrofleet-deploy}
subjects: [{kind: ServiceAccount, name: hydrofleet-pipeline, namespace: kubeflow}]
---
# A rollout reads nodes to tell a USV that is out of range from one that has failed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hydrofleet-deploy}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hydrofleet-deploy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hydrofleet-deploy}
subjects: [{kind: ServiceAccount, name: hydrofleet-pipeline, namespace: kubeflow}]
