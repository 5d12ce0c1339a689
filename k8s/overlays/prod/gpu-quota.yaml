# A large fleet or study fans out widely. Its tasks wait their turn for these.
apiVersion: v1
kind: ResourceQuota
metadata: {name: hydrofleet-gpus, namespace: kubeflow}
spec:
  hard: {requests.nvidia.com/gpu: "4"}
