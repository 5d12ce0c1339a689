"""The Kubernetes objects that serve one version on one USV. None holds a secret.

k8s/base/admission.yaml lets pipelines apply only objects of this shape, so change both together.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from hydrofleet.errors import UserError
from hydrofleet.fleet.file import Fleet
from hydrofleet.fleet.members import Member
from hydrofleet.storage.formats import digest
from hydrofleet_serving.deployment import names
from hydrofleet_serving.link.membership import require_joinable

Manifest = dict[str, Any]
_FLEET_MOUNT, _KEY_MOUNT = "/etc/hydrofleet/fleet", "/etc/hydrofleet/key"
_ARGUMENTS = (
    f"--(model|pull)=s3://|--(listen|usv)=|--fleet={_FLEET_MOUNT}/fleet.yaml$"
    f"|--key={_KEY_MOUNT}/{names.KEY_FILE}$"
)
_HOST_LABEL = "kubernetes.io/hostname"
_LINK_PORT = 7447
_NODE_PORTS = range(30_000, 32_768)
_SECRETS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HYDROFLEET_TOKEN"
_OUT_OF_RANGE_TAINTS = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"


@dataclass(frozen=True)
class Release:
    fleet: Fleet
    version: int
    address: str  # of the bundle, in S3
    store: str  # the store's address, where the USVs that pull find the announcement
    fuses: bool

    def manifests(self, usv: Member) -> list[Manifest]:
        """Return the USV's Kubernetes manifests, with the InferenceService last."""
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
        manifests = [_object("v1", "PersistentVolumeClaim", usv) | {"spec": claim}]
        manifests += [_link_service(usv)] if usv.address else []
        link = [f"--key={_KEY_MOUNT}/{names.KEY_FILE}"]  # the key tells the endpoint its USV
        link += [f"--listen=0.0.0.0:{_LINK_PORT}"] if usv.address else []
        if usv.pulls:  # its manifests are the same for every version
            arguments = [f"--pull={self.store}", f"--usv={usv.name}", *link]
            return [*manifests, _inference_service(usv, arguments, None, "pulled")]
        fleet_file = self.fleet_file()
        config_map = _object("v1", "ConfigMap", usv, f"-{digest(fleet_file)[:8]}")
        arguments = [f"--model={self.address}"]
        arguments += [f"--fleet={_FLEET_MOUNT}/fleet.yaml", *link] if self.fuses else []
        return [
            config_map | {"data": {"fleet.yaml": fleet_file}},
            *manifests,
            _inference_service(usv, arguments, config_map["metadata"]["name"], str(self.version)),
        ]

    def fleet_file(self) -> str:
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


def rebuilt(usv: Member, service: Manifest) -> Manifest:
    """Rebuild a stored InferenceService from its arguments, its fleet file and its version.

    A pipeline may have stored it, and an operator with more rights may be the one who applies it.
    """
    predictor = service["spec"]["predictor"]
    config_maps = (
        item["configMap"]["name"] for item in predictor["volumes"] if "configMap" in item
    )
    version = predictor["labels"][names.VERSION_LABEL]
    return _inference_service(usv, predictor["model"]["args"], next(config_maps, None), version)


def node_selector(usv: Member) -> dict[str, str]:
    return {_HOST_LABEL: usv.node} if usv.node else {names.USV_LABEL: names.slug(usv.name)}


def _inference_service(
    usv: Member, arguments: list[str], fleet_file: str | None, version: str
) -> Manifest:
    for argument in arguments:
        if "$(" in argument or not re.match(_ARGUMENTS, argument):  # Kubernetes expands $(NAME)
            raise UserError(f"An endpoint cannot be deployed with the argument {argument!r}.")
    name = names.object_name(usv.name)
    taints = _OUT_OF_RANGE_TAINTS if usv.node else (names.USV_LABEL, *_OUT_OF_RANGE_TAINTS)
    volumes: dict[str, tuple[str, Manifest]] = {
        "key": (_KEY_MOUNT, {"secret": {"secretName": name, "defaultMode": 0o440}}),
        "tmp": ("/tmp", {"emptyDir": {}}),
    }
    if fleet_file:
        volumes["fleet"] = _FLEET_MOUNT, {"configMap": {"name": fleet_file}}
    predictor: Manifest = {
        # A USV has one identity, so never two pods, not even during an update.
        "minReplicas": 1,
        "maxReplicas": 1,
        "deploymentStrategy": {"type": "Recreate"},
        "nodeSelector": node_selector(usv),
        # A boat out of range keeps its pod, and the next pod is still scheduled on it.
        "tolerations": [{"key": taint, "operator": "Exists"} for taint in taints],
        "serviceAccountName": "hydrofleet-usv",
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "fsGroup": 10_001,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": volume, **source} for volume, (_, source) in volumes.items()],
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
                {"name": volume, "mountPath": path} for volume, (path, _) in volumes.items()
            ],
        },
    }
    predictor["labels"] = {
        names.USV_LABEL: names.slug(usv.name),
        names.VERSION_LABEL: version,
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
