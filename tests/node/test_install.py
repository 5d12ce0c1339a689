"""The install, and what whoever starts a run can and cannot do on it."""

import subprocess
import time
from copy import deepcopy
from functools import reduce
from http.client import HTTPConnection

import pytest
import requests

from clusters import AS_PIPELINE
from helpers import CHECKOUT
from hydrofleet.fleet.file import read_fleet
from hydrofleet_serving.deployment.manifests import Release
from kubectl import get, kubectl, secret, try_kubectl

APPLY = f"apply --server-side --force-conflicts --dry-run=server {AS_PIPELINE} -f -"
OWNER = {"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}
OTHERS = {"name": "hydrofleet-usv-2", "key": "HYDROFLEET_TOKEN"}


@pytest.fixture
def manifests(shore):
    fleet = read_fleet(shore.fleet)
    release = Release(fleet, 1, "s3://hydrofleet/bundles/a", "s3://hydrofleet", fuses=True)
    return {manifest["kind"]: manifest for manifest in release.manifests(fleet.usvs[0])}


def changed(manifest, path, value):
    copy = deepcopy(manifest)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split())
    reduce(lambda parent, key: parent[key], parents, copy)[last] = value
    return copy


def test_a_pipeline_may_apply_what_deploy_writes(manifests):
    for manifest in manifests.values():
        kubectl(APPLY, document=manifest)
    # KServe's webhook adds these before the policy sees the object.
    service = changed(
        manifests["InferenceService"], "metadata annotations modelFormat", "hydrofleet"
    )
    service["spec"]["predictor"]["model"] |= {"name": "", "resources": {}}
    kubectl(APPLY, document=service)


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        *(
            ("InferenceService", f"spec predictor {path}", value)
            for path, value in [
                ("volumes 0 secret secretName", "hydrofleet-usv-2"),
                ("volumes 0 secret secretName", "platform"),
                ("volumes 1", {"name": "tmp", "configMap": {"name": "hydrofleet-usv-1-x"}}),
                (
                    "volumes 2",
                    {"name": "fleet", "projected": {"sources": [{"secret": {"name": "platform"}}]}},
                ),
                ("model env 2 valueFrom secretKeyRef", OTHERS),
                ("model env 0", {"name": "PYTHONPATH", "value": "/etc/hydrofleet/fleet"}),
                ("model envFrom", [{"secretRef": {"name": "platform"}}]),
                ("model image", "another"),
                ("model command", ["cat", "/etc/hydrofleet/key/usv.key"]),
                ("model args 0", "--listen=$(HYDROFLEET_TOKEN).invalid"),
                ("model args 1", "--fleet=/etc/hydrofleet/key/HYDROFLEET_TOKEN"),
                ("model volumeMounts 2 mountPath", "/opt/hydrofleet/bin"),
                ("model storageUri", "pvc://data-postgresql-0"),
                ("containers", [{"name": "another", "image": "another"}]),
                ("serviceAccountName", "mlflow"),
                ("nodeSelector", {"hydrofleet.io/usv": "usv-2"}),
                ("labels app.kubernetes.io/name", "mlflow"),
            ]
        ),
        ("InferenceService", "metadata name", "platform"),
        (
            "InferenceService",
            "metadata annotations serving.kserve.io/storageSecretName",
            "platform",
        ),
        ("InferenceService", "spec transformer", {"containers": [{"name": "a", "image": "a"}]}),
        ("InferenceService", "metadata ownerReferences", [OWNER]),
        ("PersistentVolumeClaim", "metadata ownerReferences", [OWNER]),
        ("ConfigMap", "metadata name", "hydrofleet"),
        ("ConfigMap", "metadata name", "mlflow"),
        ("Service", "metadata name", "mlflow"),
        ("Service", "spec selector", {"app.kubernetes.io/name": "postgresql"}),
        (
            "PersistentVolumeClaim",
            "spec dataSource",
            {"kind": "PersistentVolumeClaim", "name": "data-s3-0"},
        ),
    ],
)
def test_and_nothing_that_would_give_it_a_secret(manifests, kind, path, value):
    refusal = try_kubectl(APPLY, document=changed(manifests[kind], path, value)).stderr
    assert "ValidatingAdmissionPolicy" in refusal


@pytest.mark.parametrize(
    "action",
    [
        "get secrets -n hydrofleet",
        "create pods -n hydrofleet",
        "create pods --subresource=exec -n hydrofleet",
        "patch servingruntimes -n hydrofleet",
        "list secrets -n kubeflow",
        "create pods -n kubeflow",
    ],
)
def test_the_pipelines_account_has_no_other_way_in(action):
    assert try_kubectl(f"auth can-i {action} {AS_PIPELINE}").stdout == "no\n"


def test_a_pod_that_is_not_restricted_is_refused():
    result = try_kubectl("run loose --image=x -n hydrofleet --dry-run=server")
    assert "violates PodSecurity" in result.stderr


def test_the_pipelines_are_not_mlflows_admin(shore):
    account = secret("hydrofleet", "kubeflow")
    assert secret("platform")["MLFLOW_AUTH_ADMIN_PASSWORD"] not in str(account)
    url = f"{shore.variables['MLFLOW_TRACKING_URI']}/api/2.0/mlflow"
    with requests.Session() as session:
        session.trust_env = False
        assert session.get(f"{url}/registered-models/search").status_code == 401
        session.auth = account["MLFLOW_TRACKING_USERNAME"], account["MLFLOW_TRACKING_PASSWORD"]
        found = session.get(f"{url}/experiments/get-by-name?experiment_name=hydrofleet").json()
        for method, path, body in [
            ("POST", "users/create", {"username": "another", "password": "x" * 16}),
            ("PATCH", "users/update-admin", {"username": session.auth[0], "is_admin": True}),
            ("PATCH", "users/update-password", {"username": "admin", "password": "x" * 16}),
            ("DELETE", "registered-models/delete", {"name": "hydrofleet"}),
            ("POST", "experiments/delete", {"experiment_id": found["experiment"]["experiment_id"]}),
        ]:
            assert session.request(method, f"{url}/{path}", json=body).status_code == 403, path


def test_installing_again_keeps_the_passwords_the_pods_and_an_idle_connection_to_mlflow():
    def state():
        pods = [pod["metadata"]["uid"] for pod in get("pods")["items"]]
        return secret("platform"), secret("s3-tls"), pods

    def healthy():
        connection.request("GET", "/health")
        return connection.getresponse().read() == b"OK"

    connection = HTTPConnection(get("service/mlflow")["spec"]["clusterIP"], 5000)
    before, until = (state(), healthy()), time.monotonic() + 6  # The default limit is 5 s.
    subprocess.run([CHECKOUT / "infra/install-overlay.sh", "dev"], check=True)
    time.sleep(max(0, until - time.monotonic()))
    assert (state(), healthy()) == before


@pytest.mark.parametrize("overlay", ["prod", "aws", "boat"])
def test_the_api_server_accepts_the_other_overlays(overlay):
    """They go to a new namespace, as a StatefulSet's volumes cannot be changed."""
    try_kubectl("create namespace trial")
    objects = kubectl("kustomize", CHECKOUT / "k8s/overlays" / overlay)
    subprocess.run(
        ["kubectl", "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"],
        input=objects.replace("namespace: hydrofleet", "namespace: trial"),
        text=True,
        check=True,
    )
