"""What an operator does on a cluster, for the tests in node/ and cluster/."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from hydrofleet.registry import versions
from hydrofleet.registry.tracking import Run
from hydrofleet.storage import s3
from hydrofleet.storage.store import open_store
from kubectl import forwarded, get, secret

USVS = ["usv-1", "usv-2", "usv-3"]
LINKS = [f"hydrofleet-{usv}-link:7447" for usv in USVS]
AS_PIPELINE = "--as=system:serviceaccount:kubeflow:hydrofleet-pipeline"


def operators_variables(stack, folder):
    """Returns the variables that the guide sets, and keeps the forwarded ports open on `stack`.

    An S3 service outside the cluster is used with the AWS credentials that are already set.
    """
    settings = get("configmap/hydrofleet", "hydrofleet")["data"]
    passwords = secret("platform", "hydrofleet")
    mlflow = stack.enter_context(forwarded("service/mlflow", 5000, "hydrofleet"))
    variables = {
        "HYDROFLEET_STORE": settings["HYDROFLEET_STORE"],
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow}",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": passwords["MLFLOW_AUTH_ADMIN_PASSWORD"],
        "AWS_DEFAULT_REGION": settings["AWS_DEFAULT_REGION"],
        "NO_PROXY": "127.0.0.1",
    }
    address = urlsplit(settings.get("AWS_ENDPOINT_URL", ""))
    if address.hostname != "s3.hydrofleet.svc":
        return variables
    port = stack.enter_context(forwarded("service/s3", 9000, "hydrofleet"))
    (folder / "s3.crt").write_text(secret("s3-tls", "hydrofleet")["tls.crt"])
    return variables | {
        "AWS_ENDPOINT_URL": f"{address.scheme}://127.0.0.1:{port}",
        "AWS_CA_BUNDLE": str(folder / "s3.crt"),
        "AWS_ACCESS_KEY_ID": "root",
        "AWS_SECRET_ACCESS_KEY": passwords["S3_ROOT_PASSWORD"],
    }


def use(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    s3.client.cache_clear()


def upload(folder, prefix):
    for file in folder.glob("*/*.wav"):
        (s3.S3Path.parse(prefix) / str(file.relative_to(folder))).upload(file)


def champion():
    return versions.find_version(open_store(), "champion")


def register_broken_version():
    """Registers a copy of the champion in which the networks' graphs are cut short."""
    store, entry = open_store(), f"bundles/{os.urandom(16).hex()}"
    original = store.path(champion().bundle)
    with store.writing(entry) as folder:
        shutil.copytree(original, folder)
        for graph in folder.glob("*.onnx"):
            graph.write_bytes(graph.read_bytes()[:100])
    return versions.register(store, entry, run_id=Run.start(store, "broken").id, tags={}).number


def deployed():
    """Returns each InferenceService's version label."""
    services = get("inferenceservices")["items"]
    return [item["spec"]["predictor"]["labels"]["hydrofleet.io/version"] for item in services]


def predict(address, usv, file, certificates=False, **query):
    """Returns the first window that the endpoint at `address` predicts for `file`."""
    with requests.Session() as session:
        session.trust_env = False
        response = session.post(
            f"{'https' if certificates else 'http'}://{address}/v1/models/hydrofleet:predict",
            file.read_bytes(),
            params=query,
            headers={"Authorization": f"Bearer {secret(f'hydrofleet-{usv}')['HYDROFLEET_TOKEN']}"},
            verify=str(certificates),
            timeout=60,
        )
    response.raise_for_status()
    return response.json()["predictions"][0]


def top_class(window):
    return max(window["scores"], key=window["scores"].get)


def fused(ask):
    """Has `ask(usv, **query)` send one event to all USVs. Returns who took part in each answer."""
    query = {"event": os.urandom(4).hex(), "deadline_ms": 10_000}
    with ThreadPoolExecutor(len(USVS)) as pool:
        return [window["usvs"] for window in pool.map(lambda usv: ask(usv, **query), USVS)]
