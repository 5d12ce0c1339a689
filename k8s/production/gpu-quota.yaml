# A large fleet or study starts many tasks at once. This quota makes them queue for GPUs.
apiVersion: v1
kind: ResourceQuota
metadata: {name: hydrofleet-gpus, namespace: kubeflow}
spec:
  hard: {requests.nvidia.com/gpu: "4"}
