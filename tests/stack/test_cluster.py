"""From data in MinIO to an endpoint, through the compiled pipeline. The tests run in order."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import boto3
import pytest
import requests
import yaml
from botocore.exceptions import ClientError
from kfp.components import load_component_from_file

from fleets import wait_until, write_fleet
from helpers import (
    BROAD,
    TINY,
    hydrofleet,
    misleading_manifest,
    request_for,
    tone_folders,
    write_tone,
)
from hydrofleet.registry import versions
from hydrofleet.registry.tracking import connect
from hydrofleet.runs.job import Job
from hydrofleet.steps.evaluate import evaluate
from hydrofleet.steps.featurise import featurise
from hydrofleet.steps.fuse import fuse
from hydrofleet.steps.ingest import ingest
from hydrofleet.steps.pretrain import pretrain
from hydrofleet.steps.promote import promote
from hydrofleet.steps.train import train_shared, train_usv
from hydrofleet.storage import s3
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.store import open_store
from hydrofleet_pipelines.local import local_runner
from servers import Kubernetes, free_ports, minio, postgresql, s3_server
from shore import CHECKOUT, Controller, start_mlflow, values_of

pytestmark = pytest.mark.xdist_group("cluster")
USVS = ["usv-1", "usv-2", "usv-3"]
RECORDINGS, FLEET = "s3://recordings/labelled", "s3://recordings/fleet.yaml"
PIPELINE = CHECKOUT / "pipelines/compiled/retraining.yaml"


@pytest.fixture(scope="module")
def shore(tmp_path_factory, real_data):
    root, (mlflow_port,) = tmp_path_factory.mktemp("shore"), free_ports(1)
    for name in "kube", "s3", "mlflow", "usv":
        (root / name).mkdir()
    with ExitStack() as stack:
        _, storage = stack.enter_context(s3_server(minio, root / "s3"))
        kube, crds = Kubernetes(stack, root / "kube"), real_data.parent / "schemas/kserve"
        for name in "inferenceservices", "servingruntimes":
            kube("apply --server-side -f", crds / f"serving.kserve.io_{name}.yaml")
        wait_until(lambda: not kube.run("get servingruntimes,inferenceservices").returncode)
        kube("create namespace kubeflow")
        kube("apply --server-side -f", CHECKOUT / "k8s/base/namespace.yaml")
        prod = kube("apply --server-side --dry-run=server -k", CHECKOUT / "k8s/overlays/prod")
        kube("apply --server-side -k", CHECKOUT / "k8s/overlays/dev")
        subprocess.run(CHECKOUT / "infra/make-secrets.sh", env=kube.environment, check=True)
        addresses = {
            "AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"],
            "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow_port}",
        }
        for namespace in "hydrofleet", "kubeflow":
            kube(f"patch configmap hydrofleet -n {namespace} -p", json.dumps({"data": addresses}))
        for name in USVS:
            node = {"name": name, "labels": {"hydrofleet.io/usv": name}}
            kube("create -f -", document={"apiVersion": "v1", "kind": "Node", "metadata": node})
            kube.set_ready(f"node/{name}")
        fleet = write_fleet(root / "fleet.yaml")
        hydrofleet("setup", fleet)
        kube("apply --server-side -f", root / "keys/secrets")
        s3.S3Path.parse(FLEET).upload(fleet)
        upload(tone_folders(root / "first", Cargo=20, Tug=20))
        start_mlflow(stack, kube, stack.enter_context(postgresql()), root / "mlflow", mlflow_port)
        token = kube("create token hydrofleet-pipeline -n kubeflow")
        variables = pipelines_variables(kube) | {"KUBECONFIG": kube.config("pipeline", token)}
        controller = Controller(stack, kube, root / "usv")
        yield SimpleNamespace(
            root=root,
            prod=prod,
            kube=kube,
            fleet=fleet,
            storage=storage,
            variables=variables,
            controller=controller,
            admin=s3.client(),
        )


def pipelines_variables(kube):
    """Returns the environment variables that Kubeflow would give the compiled pipeline's tasks."""
    platform = list(yaml.safe_load_all(PIPELINE.read_text()))[1]["platforms"]["kubernetes"]
    task, variables = platform["deploymentSpec"]["executors"]["exec-ingest"], {}
    for kind, key in ("configMap", "configMapKey"), ("secret", "secretKey"):
        for source in task[f"{kind}AsEnv"]:
            values = values_of(kube, kind.lower(), source[f"{kind}Name"], "kubeflow")
            variables |= {entry["envVar"]: values[entry[key]] for entry in source["keyToEnv"]}
    return variables


def upload(folder, client=None):
    for file in folder.glob("*/*.wav"):
        (client or s3.client()).upload_file(
            str(file), "recordings", f"labelled/{file.relative_to(folder)}"
        )


@pytest.fixture(autouse=True)
def as_the_pipeline(shore, home, monkeypatch):
    for name, value in shore.variables.items():
        monkeypatch.setenv(name, value)
    s3.client.cache_clear()


def retrain():
    with local_runner(open_store()) as run:
        settings = [*TINY, *BROAD, "clips_per_task=30"]
        pipeline = load_component_from_file(str(PIPELINE))
        run(pipeline, data=RECORDINGS, fleet=FLEET, recipe="quick", overrides=settings)


def deployed(shore):
    services = shore.kube.get("inferenceservices")["items"]
    return [
        int(service["spec"]["predictor"]["labels"]["hydrofleet.io/version"]) for service in services
    ]


def label(shore, hertz):
    with requests.Session() as session:
        session.trust_env = False
        response = session.post(
            f"http://127.0.0.1:{shore.controller.port}/v1/models/hydrofleet:predict",
            write_tone(shore.root / "asked.wav", hertz).read_bytes(),
            headers={"Authorization": f"Bearer {shore.controller.token}"},
        )
    scores = response.json()["predictions"][0]["scores"]
    return max(scores, key=scores.get)


def runs():
    client = connect(open_store())
    return client.search_runs([client.get_experiment_by_name("hydrofleet").experiment_id])


def champion():
    return versions.find_version(open_store(), "champion")


def test_the_api_server_accepts_the_overlays_and_refuses_a_pod_that_is_not_restricted(shore):
    assert "resourcequota/hydrofleet-gpus" in shore.prod
    overrides = '--overrides={"spec":{"serviceAccountName":"hydrofleet-usv"}}'
    result = shore.kube.run("run loose --image=x -n hydrofleet --dry-run=server", overrides)
    assert "violates PodSecurity" in result.stderr


def test_the_pipelines_account_reads_no_secret_and_mlflow_wants_a_password(shore):
    account = "--as=system:serviceaccount:kubeflow:hydrofleet-pipeline"
    for action in (
        "get secrets -n hydrofleet",
        "create pods -n hydrofleet",
        "list secrets -n kubeflow",
    ):
        assert shore.kube.run(f"auth can-i {action} {account}").stdout == "no\n"
    with requests.Session() as session:
        session.trust_env = False
        url = f"{os.environ['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/registered-models/search"
        assert session.get(url).status_code == 401


def test_the_compiled_pipeline_makes_a_champion_that_three_usvs_serve(shore, home, capfd):
    retrain()
    assert (champion().number, champion().tags["deployment"]) == (1, "ready")
    assert deployed(shore) == [1] * 3
    assert shore.controller.updates == [(name, 1) for name in USVS]
    assert [label(shore, 60), label(shore, 180)] == ["Cargo", "Tug"]
    assert {"featurise 1", "featurise 2"} <= {run.info.run_name for run in runs()}
    assert sum("kfp_run_id" in run.data.tags for run in runs()) == 1
    assert not list(home.rglob("mlflow.db"))
    visible = str(
        [
            capfd.readouterr(),
            [run.to_dictionary() for run in runs()],
            shore.kube.get("inferenceservices,configmaps"),
        ]
    )
    for name in "AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD":
        assert shore.variables[name] not in visible


def test_a_usvs_credentials_reach_only_its_uploads_and_the_models(shore):
    keys = values_of(shore.kube, "secret", "hydrofleet-usv-2")
    client = boto3.client(
        "s3", **{name.lower(): value for name, value in keys.items() if name.startswith("AWS")}
    )
    client.put_object(Bucket="recordings", Key="unlabelled/usv-2/a.wav", Body=b"")
    metadata = f"{champion().bundle}/bundle.json"
    assert client.get_object(Bucket="hydrofleet", Key=metadata)
    for action, bucket, key in [
        (client.put_object, "recordings", "unlabelled/usv-1/a.wav"),
        (client.get_object, "recordings", "labelled/Tug/0.wav"),
        (client.put_object, "hydrofleet", metadata),
        (client.get_object, "hydrofleet", open_store().names("ledger")[0]),
    ]:
        with pytest.raises(ClientError, match="AccessDenied"):
            action(Bucket=bucket, Key=key)


def test_without_new_data_nothing_is_trained(shore):
    before = len(runs())
    retrain()
    assert (len(runs()), len(shore.controller.updates)) == (before, 3)


def test_new_data_with_a_new_class_makes_a_second_version_and_a_usv_out_of_range_is_pending(shore):
    for number in range(20):
        write_tone(shore.root / f"second/Tanker/{number}.wav", 1_000)
    upload(shore.root / "second", shore.admin)
    shore.kube.set_ready("node/usv-3", "Unknown")
    shore.controller.never_ready = {("usv-3", 2)}
    retrain()
    assert (champion().number, champion().tags["deployment"]) == (2, "pending on usv-3")
    assert "No worse than the champion, version 1" in champion().tags["reason"]
    assert (deployed(shore), label(shore, 1_000)) == ([2] * 3, "Tanker")
    shore.kube.set_ready("node/usv-3")


def test_a_worse_model_is_refused_by_steps_that_share_no_disk(home, tmp_path):
    job = ingest(request_for(RECORDINGS, home))
    worse = misleading_manifest(job, write_tone(tmp_path / "odd.wav", 3_000))
    job_fields = ingest(request_for(worse, home, *BROAD, f"fleet.file={FLEET}")).model_dump()

    def in_a_new_pod(step, *arguments):
        shutil.rmtree(home, ignore_errors=True)
        return step(Job(**job_fields), *arguments)

    in_a_new_pod(featurise)
    shared = in_a_new_pod(train_shared, in_a_new_pod(pretrain))
    bundle = in_a_new_pod(fuse, {usv: in_a_new_pod(train_usv, shared, usv) for usv in USVS})
    entry = in_a_new_pod(promote, bundle, in_a_new_pod(evaluate, bundle))
    outcome = read_json(open_store().path(entry))
    assert outcome["reason"].startswith("Worse than the champion, version 2")
    assert (outcome["version"], outcome["promoted"], champion().number) == (3, False, 2)
    assert versions.find_version(open_store(), "3").tags["reason"] == outcome["reason"]


def test_a_rollback_goes_back_and_a_failed_promotion_is_undone(shore):
    hydrofleet("rollback", "--fleet", shore.fleet)
    assert (champion().number, deployed(shore)) == (1, [1] * 3)
    assert label(shore, 1_000) != "Tanker"
    shore.controller.updates.clear()
    shore.controller.never_ready = {("usv-1", 2)}
    failed = hydrofleet("promote", 2, "--fleet", shore.fleet, "--timeout", 3, status=2)
    assert "not ready on usv-1 within 3 s. The earlier version is put back" in failed.stderr
    assert (champion().number, deployed(shore)) == (1, [1] * 3)
    wait_until(lambda: shore.controller.updates == [("usv-1", 2), ("usv-1", 1)])


def test_a_usv_whose_own_cluster_is_silent_is_pending(shore):
    fleet = yaml.safe_load(shore.fleet.read_text())
    fleet["usvs"][0]["context"] = "at-sea"
    (shore.root / "apart.yaml").write_text(yaml.safe_dump(fleet))
    states = json.loads(hydrofleet("deploy", shore.root / "apart.yaml", "--json").stdout)["usvs"]
    assert list(states.values()) == ["pending", "ready", "ready"]
    hydrofleet("deploy", shore.fleet, "--out", shore.root / "out")
    applied = shore.kube("apply --server-side --dry-run=server -f", shore.root / "out")
    assert applied.count("inferenceservice") == 3


def test_a_usv_starts_again_with_no_link_to_shore(shore):
    hydrofleet("deploy", shore.fleet)
    shore.storage.kill()
    shore.controller.start_first()
    assert label(shore, 60) == "Cargo"
