"""The test's own project on the installed cluster, which is deleted at the end."""

import os
from contextlib import ExitStack
from types import SimpleNamespace

import kfp
import pytest

from clusters import LINKS, USVS, operators_variables, use
from fleets import write_fleet
from helpers import hydrofleet
from hydrofleet.config.project import PROJECT
from hydrofleet.registry.tracking import connect
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from hydrofleet_serving.deployment.names import s3_user
from hydrofleet_serving.deployment.s3_users import administering
from kubectl import forwarded, get, kubectl

# What an endpoint needs in its namespace, copied from the install so that the test judges that.
_COPIED = (
    "servingruntime/hydrofleet serviceaccount/hydrofleet-usv configmap/s3-certificate "
    "role/hydrofleet-deploy rolebinding/hydrofleet-deploy networkpolicy/default networkpolicy/usvs"
)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    assert PROJECT.startswith("test-"), "Use `make test-cluster`, which names a new project."
    root = tmp_path_factory.mktemp("project")
    with ExitStack() as stack:
        variables = operators_variables(stack, root)
        prefix = f"{variables['HYDROFLEET_STORE']}/tests/{PROJECT}"
        port = stack.enter_context(forwarded("service/ml-pipeline-ui", 80, "kubeflow"))
        host = f"http://127.0.0.1:{port}"
        (mlflow,) = get("deployment/mlflow", "hydrofleet")["spec"]["template"]["spec"]["containers"]
        variables |= {
            "HYDROFLEET_STORE": f"{prefix}/store",
            "HYDROFLEET_HOME": str(root / "home"),
            "HYDROFLEET_KFP": host,
            "HYDROFLEET_IMAGE": os.environ.get("HYDROFLEET_IMAGE", mlflow["image"]),
        }
        use(variables, stack.enter_context(pytest.MonkeyPatch.context()))
        client = kfp.Client(host)
        # The UI drops a connection that is idle for five seconds, and the client would reuse it.
        client._run_api.api_client.set_default_header("Connection", "close")
        client._run_api.api_client.rest_client.pool_manager.clear()
        _make_namespace(stack, variables["HYDROFLEET_STORE"])
        stack.callback(_delete_objects, S3Path.parse(prefix))
        stack.callback(_delete_from_mlflow)
        stack.callback(_delete_from_kubeflow, client)
        node = {"node": _node_ashore()}
        fleet = write_fleet(root / "fleet.yaml", LINKS, extras=dict.fromkeys((1, 2, 3), node))
        hydrofleet("setup", fleet, "--recordings", f"{prefix}/recordings", "--usvs-only")
        stack.callback(_delete_users)
        kubectl("apply --server-side -f", root / "keys/secrets")
        S3Path.parse(f"{prefix}/fleet.yaml").upload(fleet)
        tls = "--tls" in str(get("servingruntime/hydrofleet")["spec"])
        yield SimpleNamespace(
            root=root,
            variables=variables,
            kubeflow=client,
            data=f"{prefix}/recordings/labelled",
            fleet=f"{prefix}/fleet.yaml",
            certificates=tls and root / "keys/endpoints.pem",
        )


@pytest.fixture(autouse=True)
def as_the_operator(project, home, monkeypatch):
    use(project.variables, monkeypatch)


def _node_ashore():
    nodes = get("nodes -l !hydrofleet.io/usv")["items"]
    free = next(node for node in nodes if not node["spec"].get("taints"))
    return free["metadata"]["labels"]["kubernetes.io/hostname"]


def _make_namespace(stack, store):
    labels = get("namespace/hydrofleet")["metadata"]["labels"]
    namespace = {"apiVersion": "v1", "kind": "Namespace"}
    kubectl("create -f -", document=namespace | {"metadata": {"name": PROJECT, "labels": labels}})
    stack.callback(kubectl, f"delete namespace {PROJECT}")
    for item in get(_COPIED, "hydrofleet")["items"]:
        item["metadata"] = {"name": item["metadata"]["name"], "namespace": PROJECT}
        kubectl("create -f -", document=item)
    settings = get("configmap/hydrofleet", "hydrofleet")
    settings["data"] |= {"HYDROFLEET_PROJECT": PROJECT, "HYDROFLEET_STORE": store}
    for name, place in ("hydrofleet", PROJECT), (PROJECT, "kubeflow"):
        kubectl("create -f -", document=settings | {"metadata": {"name": name, "namespace": place}})
    stack.callback(kubectl, f"delete configmap {PROJECT} -n kubeflow")


def _delete_objects(prefix):
    for item in list(prefix.objects()):
        item.unlink()


def _delete_users():
    with administering(set()) as users:
        for usv in USVS:
            users.remove(s3_user(usv))


def _delete_from_mlflow():
    client = connect(open_store())
    if client.search_registered_models(f"name = '{PROJECT}'"):
        client.delete_registered_model(PROJECT)
    if experiment := client.get_experiment_by_name(PROJECT):
        client.delete_experiment(experiment.experiment_id)


def _delete_from_kubeflow(client):
    experiment = client.create_experiment(PROJECT).experiment_id
    for run in client.list_recurring_runs(experiment_id=experiment).recurring_runs or ():
        client.delete_recurring_run(run.recurring_run_id)
    for run in client.list_runs(experiment_id=experiment, page_size=100).runs or ():
        client.delete_run(run.run_id)
    client.delete_experiment(experiment)
    for name in "training", "retraining", "tuning":
        if pipeline := client.get_pipeline_id(f"{PROJECT}-{name}"):
            for version in client.list_pipeline_versions(pipeline).pipeline_versions or ():
                client.delete_pipeline_version(pipeline, version.pipeline_version_id)
            client.delete_pipeline(pipeline)
