"""Stand-ins for the two control planes that no package index has. Their pods are real.

`run_as_pods` takes the place of Kubeflow's backend, and `kserve_controller` of KServe's.
"""

import json
import os
import secrets
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import yaml

from kubectl import get, kubectl

_TASKS = Path(os.environ["NODE_STATE"], "tasks")  # kfp.local's files, which the pods share


def run_as_pods(compiled, **arguments):
    """kfp.local follows the DAG, and has this file start each task's compiled command as a pod."""
    from kfp import local
    from kfp.components import load_component_from_file

    _share_tasks_folder()
    pipeline = load_component_from_file(str(compiled))
    executors = pipeline.component_spec.implementation.graph.deployment_spec["executors"]
    for name, executor in executors.items():
        prefix = sys.executable, __file__, str(compiled), name
        executor["container"]["command"] = [*prefix, *executor["container"]["command"]]
    runner = local.SubprocessRunner(use_venv=False)
    local.init(runner, pipeline_root=str(_TASKS), workspace_root=str(_TASKS / "workspace"))
    with mock.patch("builtins.print", print):  # kfp.local leaves its own in place
        pipeline(**arguments)


def _share_tasks_folder():
    _TASKS.mkdir(exist_ok=True)
    size = {"storage": "1Gi"}
    volume = {"accessModes": ["ReadWriteMany"], "storageClassName": "tasks"}
    specs = {
        "PersistentVolume": volume | {"capacity": size, "hostPath": {"path": str(_TASKS)}},
        "PersistentVolumeClaim": volume | {"resources": {"requests": size}, "volumeName": "tasks"},
    }
    for kind, spec in specs.items():
        document = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "tasks"}, "spec": spec}
        kubectl("apply -n kubeflow -f -", document=document)


def _task_pod(compiled, executor, command):
    pipeline, platform = yaml.load_all(Path(compiled).read_text(), yaml.CSafeLoader)
    container = pipeline["deploymentSpec"]["executors"][executor]["container"]
    task = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][executor]
    variables = [
        {"name": entry["envVar"], "valueFrom": {f"{kind}KeyRef": reference | {"key": entry[key]}}}
        for kind, key in (("configMap", "configMapKey"), ("secret", "secretKey"))
        for source in task[f"{kind}AsEnv"]
        for reference in [{"name": source[f"{kind}Name"], "optional": source.get("optional")}]
        for entry in source["keyToEnv"]
    ]
    volumes = {str(_TASKS): {"persistentVolumeClaim": {"claimName": "tasks"}}}
    for mount in task["emptyDirMounts"]:
        volumes[mount["mountPath"]] = {"emptyDir": {"medium": mount.get("medium")}}
    for mount in task["configMapAsVolume"]:
        source = {"name": mount["configMapName"], "optional": mount["optional"]}
        volumes[mount["mountPath"]] = {"configMap": source}
    resources, user = container["resources"], task["securityContext"]
    main = {
        "name": "main",
        "image": container["image"],
        "command": [part.replace("$", "$$") for part in command],
        "env": variables,
        "volumeMounts": [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(volumes)],
        "resources": {
            "requests": {
                "cpu": resources["resourceCpuRequest"],
                "memory": resources["resourceMemoryRequest"],
            },
            "limits": {"memory": resources["resourceMemoryLimit"]},
        },
        "securityContext": {name: int(user[name]) for name in ("runAsUser", "runAsGroup")},
    }
    name = f"{executor.removeprefix('exec-')}-{secrets.token_hex(2)}"
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": task["podMetadata"]["labels"]},
        "spec": {
            "serviceAccountName": "hydrofleet-pipeline",
            "restartPolicy": "Never",
            "containers": [main],
            "volumes": [{"name": f"v{n}", **source} for n, source in enumerate(volumes.values())],
        },
    }


def _run_task(compiled, executor, *command):
    # kfp.local has written this interpreter's path over every "python3".
    pod = _task_pod(
        compiled, executor, [part.replace(sys.executable, "python3") for part in command]
    )
    for folder, _, _ in _TASKS.walk():
        folder.chmod(0o777)
    name = f"pod/{pod['metadata']['name']}"
    kubectl("create -n kubeflow -f -", document=pod)
    ended = "--for=jsonpath={.status.containerStatuses[0].state.terminated}"
    kubectl(f"wait {name} -n kubeflow {ended} --timeout=5m")
    print(kubectl(f"logs {name} -n kubeflow"))
    return get(name, "kubeflow")["status"]["containerStatuses"][0]["state"]["terminated"][
        "exitCode"
    ]


@contextmanager
def kserve_controller():
    """Gives each InferenceService a Deployment and a Service. Yields the updates, in order."""
    updates, applied, statuses, stop = [], {}, {}, threading.Event()

    def reconcile():
        items = get("inferenceservices,servingruntimes,deployments")["items"]
        objects = {(item["kind"], item["metadata"]["name"]): item for item in items}
        for service in (item for item in items if item["kind"] == "InferenceService"):
            name, predictor = service["metadata"]["name"], service["spec"]["predictor"]
            runtime = objects["ServingRuntime", predictor["model"]["runtime"]]["spec"]
            if applied.get(name) != (wanted := _workload(f"{name}-predictor", predictor, runtime)):
                kubectl("apply -n hydrofleet -f -", document=wanted)
                applied[name], labels = wanted, predictor["labels"]
                updates.append((labels["hydrofleet.io/usv"], labels["hydrofleet.io/version"]))
            status = objects.get(("Deployment", f"{name}-predictor"), {}).get("status", {})
            if statuses.get(name) != (ready := str(bool(status.get("readyReplicas")))):
                set_ready(f"inferenceservice/{name}", ready)
                statuses[name] = ready

    def watch():
        while not stop.wait(1):
            reconcile()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield updates
    finally:
        stop.set()
        thread.join()


def set_ready(what, status):
    patch = json.dumps({"status": {"conditions": [{"type": "Ready", "status": status}]}})
    kubectl(f"patch {what} -n hydrofleet --subresource=status --type=merge -p", patch)


def _workload(name, predictor, runtime):
    model, (container,) = predictor["model"], runtime["containers"]
    container = container | {
        field: container[field] + model[field] for field in ("args", "env", "volumeMounts")
    }
    container["volumeMounts"].append({"name": "models", "mountPath": "/mnt/models"})
    claim = {"claimName": model["storageUri"].removeprefix("pvc://")}
    volumes = [*runtime["volumes"], *predictor["volumes"]]
    volumes.append({"name": "models", "persistentVolumeClaim": claim})
    copied = "nodeSelector", "tolerations", "serviceAccountName", "securityContext"
    pod = {field: predictor[field] for field in copied}
    labels = {"app": name}
    specs = {
        ("v1", "Service"): {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]},
        ("apps/v1", "Deployment"): {
            "selector": {"matchLabels": labels},
            "strategy": predictor["deploymentStrategy"],
            "template": {
                "metadata": {"labels": labels | predictor["labels"]},
                "spec": pod | {"containers": [container], "volumes": volumes},
            },
        },
    }
    metadata = {"name": name, "labels": predictor["labels"]}
    items = [
        {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}
        for (api, kind), spec in specs.items()
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}


if __name__ == "__main__":
    sys.exit(_run_task(*sys.argv[1:]))
