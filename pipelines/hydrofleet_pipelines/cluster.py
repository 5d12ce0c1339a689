"""What a task needs on Kubernetes. docs/how-to/run-on-kubernetes.md describes these objects."""

from dataclasses import dataclass, field
from typing import Any

from kfp import kubernetes

from hydrofleet.config.project import PROJECT
from hydrofleet_components.definition import IMAGE

_SETTINGS = (
    *("HYDROFLEET_PROJECT", "HYDROFLEET_STORE", "MLFLOW_TRACKING_URI"),
    *("HYDROFLEET_KFP_UI", "HYDROFLEET_MLFLOW_UI"),
    *("AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_CA_BUNDLE", "AWS_EC2_METADATA_DISABLED"),
)
_PASSWORDS = "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "HYDROFLEET_TUNING_DATABASE"
_S3_KEYS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
_HOME, _USER = "/work", 10_001  # as in the image
_GPU = "nvidia.com/gpu"
# Tasks that train with gradients can divide each batch among GPUs. The rest use one.
_MULTI_GPU_TASKS = {"train-shared", "train-usv", "run-trials", "run-cells"}
_HEAVY_TASKS = _MULTI_GPU_TASKS | {"featurise", "pretrain", "fuse", "evaluate"}


@dataclass(frozen=True)
class Cluster:
    image: str = IMAGE
    gpus: int = 0
    memory_gb: int = 12
    gpu_nodes: dict[str, str] = field(default_factory=lambda: {"hydrofleet.io/pool": "gpu"})

    def configure(self, task: Any) -> None:
        name = task.component_spec.name
        task.set_container_image(self.image)
        memory = self.memory_gb if name in _HEAVY_TASKS else min(4, self.memory_gb)
        task.set_cpu_request("500m" if name in _HEAVY_TASKS else "250m")
        task.set_memory_request(f"{memory // 2}G").set_memory_limit(f"{memory}G")
        # Kubeflow retries a pod that was deleted, as by pre-emption, but by default only for an
        # hour from its start. The step resumes from the store.
        task.set_retry(3, backoff_duration="30s", backoff_factor=2, backoff_max_duration="168h")
        kubernetes.use_config_map_as_env(task, PROJECT, _same_names(_SETTINGS), optional=True)
        kubernetes.use_secret_as_env(task, "hydrofleet", _same_names(_PASSWORDS))
        # There are no keys with pod identity, and no certificate without TLS.
        kubernetes.use_secret_as_env(
            task, "hydrofleet.pipeline", _same_names(_S3_KEYS), optional=True
        )
        kubernetes.use_config_map_as_volume(
            task, "s3-certificate", "/etc/s3-certificate", optional=True
        )
        kubernetes.set_security_context(task, _USER, _USER, run_as_non_root=True)
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "hydrofleet-pipeline")
        kubernetes.empty_dir_mount(task, "home", _HOME)
        if name in _HEAVY_TASKS:
            kubernetes.empty_dir_mount(task, "shm", "/dev/shm", "Memory", f"{memory // 2}G")
        if name in _HEAVY_TASKS and self.gpus:
            gpus = self.gpus if name in _MULTI_GPU_TASKS else 1
            task.set_accelerator_type(_GPU).set_accelerator_limit(gpus)
            kubernetes.add_toleration(task, _GPU, "Exists", effect="NoSchedule")
            for label, value in self.gpu_nodes.items():
                kubernetes.add_node_selector(task, label, value)


def _same_names(keys: tuple[str, ...]) -> dict[str, str]:
    return {key: key for key in keys}
