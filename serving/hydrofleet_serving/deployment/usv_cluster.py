"""Reading and changing one USV's objects through its cluster's API server."""

import json
import os
from contextlib import suppress
from typing import Any

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from hydrofleet.errors import UserError
from hydrofleet.fleet.members import Member
from hydrofleet_serving.deployment import names
from hydrofleet_serving.deployment.manifests import Manifest, node_selector, rebuilt

_TIMEOUT_SECONDS = 15
_SERVICES = f"/apis/serving.kserve.io/v1beta1/namespaces/{names.NAMESPACE}/inferenceservices"
_CORE = f"/api/v1/namespaces/{names.NAMESPACE}"


class OutOfRange(Exception):
    """The USV's cluster does not respond."""


class UsvCluster:
    def __init__(self, usv: Member) -> None:
        self.usv, self.selector = usv, f"{names.USV_LABEL}={names.slug(usv.name)}"
        self.last_ready_name = f"{names.object_name(usv.name)}-ready"
        settings = client.Configuration()
        in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ
        self.beyond_reach = bool(in_a_pod and usv.context)
        try:
            if in_a_pod:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(os.environ.get("KUBECONFIG"), usv.context, settings)
        except config.ConfigException as error:
            raise UserError(
                f"No cluster for {usv.name}: {str(error).rstrip('.')}. Check KUBECONFIG."
            ) from None
        settings.retries = 1
        self.api = client.ApiClient(settings)

    def in_range(self) -> bool:
        (label,) = map("=".join, node_selector(self.usv).items())
        nodes = self._call("GET", "/api/v1/nodes", labelSelector=label)["items"]
        if not nodes and self.usv.node:
            raise UserError(
                f"No node has {label}. Correct {self.usv.name}'s node in the fleet file."
            )
        if not nodes:
            raise UserError(
                f"No node has {self.usv.name}'s label. Run: kubectl label node NODE {self.selector}"
            )
        return any(map(_is_ready, nodes))

    def last_ready(self) -> Manifest | None:
        """Return the InferenceService to roll back to. The live one may be a failed rollout's."""
        selector = f"metadata.name={self.last_ready_name}"
        config_maps = self._call("GET", f"{_CORE}/configmaps", fieldSelector=selector)["items"]
        if not config_maps:
            return None
        return rebuilt(self.usv, json.loads(config_maps[0]["data"]["service"]))

    def save_last_ready(self, service: Manifest) -> None:
        config_map = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.last_ready_name},
        }
        self.apply([config_map | {"data": {"service": json.dumps(service)}}])

    def is_live(self, service: Manifest) -> bool:
        """Whether `service` is the live one, which another rollout may have replaced."""
        live = self._service()
        return live is not None and _revision(live) == _revision(service)

    def apply(self, manifests: list[Manifest]) -> None:
        for manifest in manifests:
            kind = manifest["kind"]
            collection = _SERVICES if kind == "InferenceService" else f"{_CORE}/{kind.lower()}s"
            path = f"{collection}/{manifest['metadata']['name']}"
            self._call("PATCH", path, manifest, fieldManager="hydrofleet", force="true")

    def serves(self, service: Manifest) -> bool:
        """KServe's Ready may still refer to the previous version, so check the new pod too."""
        return any(map(_is_ready, self._pods(service))) and _is_ready(self._service() or {})

    def crashes(self, service: Manifest) -> dict[str, tuple[int, str]]:
        """For each pod of `service`, how often it has restarted, and the end of its last log."""
        return {
            pod["metadata"]["name"]: (
                status["restartCount"],
                status["lastState"].get("terminated", {}).get("message", ""),
            )
            for pod in self._pods(service)
            for status in pod["status"].get("containerStatuses", ())
        }

    def _pods(self, service: Manifest) -> list[Manifest]:
        selector = f"{self.selector},{names.REVISION_LABEL}={_revision(service)}"
        pods = self._call("GET", f"{_CORE}/pods", labelSelector=selector)["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def _service(self) -> Manifest | None:
        services = self._call("GET", _SERVICES, labelSelector=self.selector)["items"]
        return services[0] if services else None

    def _call(self, method: str, path: str, body: Manifest | None = None, **query: str) -> Any:
        if self.beyond_reach:
            raise OutOfRange
        try:
            response = self.api.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params={"Content-Type": "application/apply-patch+yaml"},
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _return_http_data_only=True,
                _request_timeout=_TIMEOUT_SECONDS,
            )
            return json.loads(response.data)
        except client.ApiException as error:
            reason = error.reason
            with suppress(TypeError, ValueError, KeyError):
                reason = json.loads(error.body)["message"][:500]
            raise UserError(
                f"The cluster of {self.usv.name} refused {method} {path}: {reason}"
            ) from None
        except HTTPError:
            if self.usv.context:
                raise OutOfRange from None
            raise UserError(
                f"The cluster at {self.api.configuration.host} does not respond."
            ) from None


def _revision(service: Manifest) -> str | None:
    return service["spec"]["predictor"].get("labels", {}).get(names.REVISION_LABEL)


def _is_ready(resource: Manifest) -> bool:
    conditions = resource.get("status", {}).get("conditions", ())
    return any((entry["type"], entry["status"]) == ("Ready", "True") for entry in conditions)
