"""The Kubernetes objects that serve one version on one USV. None holds a secret."""

import json
from dataclasses import dataclass
from typing import Any

from hydrofleet.fleet.file import Fleet
from hydrofleet.fleet.members import Member
from hydrofleet.storage.formats import digest
from hydrofleet_serving.deployment import names
from hydrofleet_serving.link.membership import require_joinable

Manifest = dict[str, Any]
_FLEET_MOUNT, _KEY_MOUNT = "/etc/hydrofleet/fleet", "/etc/hydrofleet/key"
_LINK_PORT = 7447
_NODE_PORTS = range(30_000, 32_768)
_SECRETS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HYDROFLEET_TOKEN"
_TOLERATED = names.USV_LABEL, "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"


@dataclass(frozen=True)
class Release:
    fleet: Fleet
    version: int
    address: str  # of the bundle, in S3
    fuses: bool

    def manifests(self, usv: Member) -> list[Manifest]:
        """Return the USV's Kubernetes manifests, with the InferenceService last."""
        fleet_file = self._fleet_file()
        config_map = _object("v1", "ConfigMap", usv, f"-{digest(fleet_file)[:8]}")
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
        return [
            config_map | {"data": {"fleet.yaml": fleet_file}},
            _object("v1", "PersistentVolumeClaim", usv) | {"spec": claim},
            *([_link_service(usv)] if usv.address else []),
            self._inference_service(usv, config_map["metadata"]["name"]),
        ]

    def _fleet_file(self) -> str:
        """Return a fleet file that holds only what the link needs."""
        if self.fuses:
            require_joinable(self.fleet)
        usvs = [
            {"name": usv.name, "key": usv.key and str(usv.key), "address": usv.address}
            for usv in self.fleet.usvs
        ]
        links = [[self.fleet.names[end] for end in edge] for edge in self.fleet.edges]
        complete = len(links) == len(usvs) * (len(usvs) - 1)
        timing = self.fleet.contents.model_dump(include={"hearing_km", "deadline_ms", "patience_s"})
        return json.dumps(
            {"usvs": usvs, "links": "complete" if complete else links, **timing}, ensure_ascii=False
        )

    def _inference_service(self, usv: Member, fleet_file: str) -> Manifest:
        name = names.object_name(usv.name)
        arguments = [f"--model={self.address}"]
        if self.fuses:  # the key tells the endpoint which USV it is
            arguments += [
                f"--fleet={_FLEET_MOUNT}/fleet.yaml",
                f"--key={_KEY_MOUNT}/{names.KEY_FILE}",
            ]
            arguments += [f"--listen=0.0.0.0:{_LINK_PORT}"] if usv.address else []
        key = {
            "secretName": name,
            "items": [{"key": names.KEY_FILE, "path": names.KEY_FILE}],
            "defaultMode": 0o440,
        }
        predictor: Manifest = {
            # A USV has one identity, so never two pods, not even during an update.
            "minReplicas": 1,
            "maxReplicas": 1,
            "deploymentStrategy": {"type": "Recreate"},
            "nodeSelector": {names.USV_LABEL: names.slug(usv.name)},
            # A boat out of range keeps its pod, and the next pod is still scheduled on it.
            "tolerations": [{"key": taint, "operator": "Exists"} for taint in _TOLERATED],
            "serviceAccountName": "hydrofleet-usv",
            "automountServiceAccountToken": False,
            "securityContext": {
                "runAsNonRoot": True,
                "fsGroup": 10_001,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [
                {"name": "fleet", "configMap": {"name": fleet_file}},
                {"name": "key", "secret": key},
                {"name": "tmp", "emptyDir": {}},
            ],
            "model": {
                "modelFormat": {"name": names.SHARED},
                "runtime": names.SHARED,
                # This is the cache. KServe would download a model's address at every start.
                "storageUri": f"pvc://{name}",
                "args": arguments,
                "env": [
                    {"name": secret, "valueFrom": {"secretKeyRef": {"name": name, "key": secret}}}
                    for secret in _SECRETS
                ],
                "volumeMounts": [
                    {"name": "fleet", "mountPath": _FLEET_MOUNT, "readOnly": True},
                    {"name": "key", "mountPath": _KEY_MOUNT, "readOnly": True},
                    {"name": "tmp", "mountPath": "/tmp"},
                ],
            },
        }
        predictor["labels"] = {
            names.USV_LABEL: names.slug(usv.name),
            names.VERSION_LABEL: str(self.version),
            names.REVISION_LABEL: digest(predictor)[:12],
        }
        service = _object("serving.kserve.io/v1beta1", "InferenceService", usv)
        service["metadata"]["annotations"] = {
            "serving.kserve.io/deploymentMode": "Standard",
            "serving.kserve.io/autoscalerClass": "none",
            "storage.kserve.io/readonly": "false",
        }
        return service | {"spec": {"predictor": predictor}}


def _link_service(usv: Member) -> Manifest:
    """Restricted pods may not use host ports, so a Service exposes the fleet file's port."""
    number = int(str(usv.address).rpartition(":")[2])
    port = {"name": "link", "protocol": "UDP", "port": number, "targetPort": _LINK_PORT}
    spec: Manifest = {
        "selector": {names.USV_LABEL: names.slug(usv.name)},
        "publishNotReadyAddresses": True,
    }
    if number in _NODE_PORTS:
        spec |= {"type": "NodePort", "externalTrafficPolicy": "Local"}
        port["nodePort"] = number
    return _object("v1", "Service", usv, "-link") | {"spec": spec | {"ports": [port]}}


def _object(api: str, kind: str, usv: Member, suffix: str = "") -> Manifest:
    metadata = {
        "name": names.object_name(usv.name) + suffix,
        "namespace": names.NAMESPACE,
        "labels": {names.USV_LABEL: names.slug(usv.name)},
    }
    return {"apiVersion": api, "kind": kind, "metadata": metadata}
