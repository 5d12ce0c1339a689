"""A cluster's parts that can run here, started from the manifests in k8s/."""

import base64
import os
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from fleets import fetch, free_udp_ports, wait_until
from servers import free_ports, start, stop

CHECKOUT = Path(__file__).parents[1]
_PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def values_of(kube, kind, name, namespace="hydrofleet"):
    data = kube.get(f"{kind}/{name}", namespace)["data"]
    if kind == "secret":
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
    return data


def start_container(stack, kube, pod, folder, replacements):
    """Starts a pod's container as a process, with its volumes under `folder`.

    `replacements` maps the cluster's addresses to local ones.
    """
    (container,) = pod["containers"]
    variables = {
        "PATH": _PATH,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for source in container["envFrom"]:
        ((kind, reference),) = source.items()
        variables |= values_of(kube, kind.removesuffix("Ref").lower(), reference["name"])
    for variable in container["env"]:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        variables[variable["name"]] = (
            values_of(kube, "secret", secret["name"])[secret["key"]]
            if secret
            else variable.get("value", "")
        )
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    replacements = {**replacements, "0.0.0.0": "127.0.0.1"}
    replacements |= {f"$({name})": value for name, value in variables.items()}

    def local(text):
        text = text.replace("=/etc/", f"={folder}/etc/")
        for remote, substitute in replacements.items():
            text = text.replace(remote, substitute)
        return text

    for volume in pod["volumes"]:
        path = Path(f"{folder}{mounts[volume['name']]}")
        path.mkdir(parents=True, exist_ok=True)
        files = {}
        if config_map := volume.get("configMap"):
            files = values_of(kube, "configmap", config_map["name"])
        if secret := volume.get("secret"):
            values = values_of(kube, "secret", secret["secretName"])
            files = {item["path"]: values[item["key"]] for item in secret["items"]}
        for name, text in files.items():
            (path / name).write_text(local(text))
    paths = ("HYDROFLEET_HOME", "MLFLOW_AUTH_CONFIG_PATH")
    variables |= {name: f"{folder}{variables[name]}" for name in paths if name in variables}
    variables["HOME"] = str(folder)
    command = [*container["command"], *map(local, container["args"])]
    return start(stack, command, folder / "log", env=variables, cwd=folder), variables


def wait_for_probe(process, port, path, folder):
    def responds():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return fetch(port, path)[0] == 200
        except ConnectionError:
            return False

    wait_until(responds, 120)


def start_mlflow(stack, kube, database, folder, port):
    first_start = values_of(kube, "configmap", "postgresql")["databases.sql"]
    passwords = os.environ | values_of(kube, "secret", "platform")
    subprocess.run(
        ["psql", "-q", "-v", "ON_ERROR_STOP=1", database],
        input=first_start,
        text=True,
        env=passwords,
        check=True,
    )
    pod = kube.get("deployment/mlflow")["spec"]["template"]["spec"]
    replacements = {
        "postgresql:5432": f"127.0.0.1:{urlsplit(database).port}",
        "--port=5000": f"--port={port}",
    }
    wait_for_probe(
        start_container(stack, kube, pod, folder, replacements)[0], port, "/health", folder
    )


class Controller:
    """Stands in for KServe's controller and the kubelets. Only usv-1's pod really runs."""

    def __init__(self, stack, kube, folder):
        self.stack, self.kube, self.folder = stack, kube, folder
        self.never_ready, self.updates, self.process = set(), [], None
        self._revisions, self._stop = {}, threading.Event()
        thread = threading.Thread(target=self._watch)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._stop.set)

    def start_first(self):
        if self.process:
            stop(self.process)
        self.port, grpc = free_ports(2)
        replacements = {
            ":7447": f":{free_udp_ports(1)[0]}",
            "=8080": f"={self.port}",
            "=8081": f"={grpc}",
        }
        pod = self.kube.get("pod/usv-1")["spec"]
        self.process, variables = start_container(
            self.stack, self.kube, pod, self.folder, replacements
        )
        self.token = variables["HYDROFLEET_TOKEN"]
        probe = pod["containers"][0]["readinessProbe"]["httpGet"]["path"]
        wait_for_probe(self.process, self.port, probe, self.folder)

    def _watch(self):
        try:
            self._reconcile()
        except BaseException:
            self.kube("delete nodes --all")  # This ends a rollout's wait.
            raise

    def _reconcile(self):
        while not self._stop.wait(1):
            for service in self.kube.get("inferenceservices")["items"]:
                labels = service["spec"]["predictor"]["labels"]
                usv, revision = labels["hydrofleet.io/usv"], labels["hydrofleet.io/revision"]
                if self._revisions.get(usv) != revision:
                    self._revisions[usv] = revision
                    self.updates.append((usv, int(labels["hydrofleet.io/version"])))
                    self._replace_pod(usv, service["spec"]["predictor"])
                    if self.updates[-1] not in self.never_ready:
                        self.kube.set_ready(f"pod/{usv}")
                        self.kube.set_ready(f"inferenceservice/{service['metadata']['name']}")

    def _replace_pod(self, usv, predictor):
        model = predictor["model"]
        (container,) = self.kube.get(f"servingruntime/{model['runtime']}")["spec"]["containers"]
        container |= {
            name: container.get(name, []) + model[name] for name in ("args", "env", "volumeMounts")
        }
        pod_fields = (
            "nodeSelector",
            "tolerations",
            "serviceAccountName",
            "automountServiceAccountToken",
            "securityContext",
            "volumes",
        )
        spec = {name: predictor[name] for name in pod_fields} | {"containers": [container]}
        claim = {"claimName": model["storageUri"].removeprefix("pvc://")}
        spec["volumes"].append({"name": "kserve-pvc-source", "persistentVolumeClaim": claim})
        container["volumeMounts"].append({"name": "kserve-pvc-source", "mountPath": "/mnt/models"})
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": usv, "labels": predictor["labels"]},
            "spec": spec,
        }
        self.kube(f"delete pod {usv} -n hydrofleet --ignore-not-found")
        self.kube("create -n hydrofleet -f -", document=pod)
        if usv == "usv-1":
            self.start_first()
