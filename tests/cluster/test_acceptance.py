"""Accepts an install, through Kubeflow's, MLflow's and Kubernetes' APIs. The tests run in order."""

import json
import os
import re
from functools import partial
from urllib.parse import urlsplit

import pytest
import requests

from clusters import (
    USVS,
    champion,
    deployed,
    fused,
    predict,
    register_broken_version,
    top_class,
    upload,
)
from fleets import wait_until
from helpers import BROAD, TINY, hydrofleet, options, tone_folders, write_tone
from hydrofleet.config.project import PROJECT
from hydrofleet.registry.tracking import connect
from hydrofleet.storage.store import open_store
from kubectl import forwarded, get, kubectl, try_kubectl

SMALL_CLUSTER = "--memory-gb", 4
RUN_SECONDS = 2_400


def finished(project, run_id):
    def state():
        return project.kubeflow.get_run(run_id).state

    wait_until(lambda: state() in ("SUCCEEDED", "FAILED"), RUN_SECONDS, pause=5)
    assert state() == "SUCCEEDED", re.findall(r".*(?:ERROR|CRITICAL).*", logs(run_id))


def tasks_of(run_id):
    return f"-l pipeline/runid={run_id},app.kubernetes.io/name=hydrofleet-pipeline"


def task_pods(run_id):
    return get(f"pods {tasks_of(run_id)}", "kubeflow")["items"]


def logs(run_id):
    return try_kubectl(f"logs -n kubeflow -c main {tasks_of(run_id)} --tail=-1").stdout


def mlflow_runs(where=""):
    client = connect(open_store())
    return client.search_runs([client.get_experiment_by_name(PROJECT).experiment_id], where)


def recorded_metadata(uri):
    """What the UI reads to draw an artifact: its entry in ML Metadata, as a protobuf message."""
    message = bytes([0x12, len(uri) % 128 + 128, len(uri) // 128]) + uri.encode()  # field 2, `uris`
    return requests.post(
        f"{os.environ['HYDROFLEET_KFP']}/ml_metadata.MetadataStoreService/GetArtifactsByURI",
        len(message).to_bytes(5) + message,
        headers={"Content-Type": "application/grpc-web+proto"},
    ).content


@pytest.fixture
def ask(project, tmp_path):
    def ask(hertz, usv, **query):
        file = write_tone(tmp_path / f"{usv}.wav", hertz)
        with forwarded(f"service/hydrofleet-{usv}-predictor", 80) as port:
            return predict(f"127.0.0.1:{port}", usv, file, project.certificates, **query)

    return ask


def test_an_uploaded_pipeline_runs_with_no_account_named_and_shows_its_results(project, tmp_path):
    upload(tone_folders(tmp_path / "data", Cargo=20, Tug=20), project.data)
    hydrofleet("compile", tmp_path, *SMALL_CLUSTER)
    client = project.kubeflow
    pipeline = client.upload_pipeline(
        str(tmp_path / "training.yaml"), f"{PROJECT}-training"
    ).pipeline_id
    (version,) = client.list_pipeline_versions(pipeline).pipeline_versions
    start = partial(
        client.run_pipeline,
        client.create_experiment(PROJECT).experiment_id,
        "first",
        params={
            "data": project.data,
            "fleet": project.fleet,
            "recipe": "quick",
            "overrides": [*TINY, *BROAD],
        },
        pipeline_id=pipeline,
        version_id=version.pipeline_version_id,
    )
    with pytest.raises(Exception, match="is not allowed"):
        start(service_account="argo")
    finished(project, run_id := start().run_id)

    assert champion().number == 1
    (run,) = mlflow_runs(f"tags.kfp_run_id = '{run_id}'")
    uris = re.findall(r"minio://[\w/.-]+", json.dumps(task_pods(run_id)))
    outputs = {uri.rpartition("/")[2]: uri for uri in uris}
    assert run.info.run_id.encode() in recorded_metadata(outputs["job"])
    assert b"accuracy" in recorded_metadata(outputs["scores"])
    assert b"confusionMatrix" in recorded_metadata(outputs["confusion"])
    report = urlsplit(outputs["report"])
    query = {"source": "minio", "bucket": report.netloc, "key": report.path[1:]}
    assert "Cargo" in requests.get(f"{os.environ['HYDROFLEET_KFP']}/artifacts/get", query).text


def test_kserve_takes_each_usv_to_ready_and_they_fuse(project, ask):
    hydrofleet("deploy", project.fleet)
    kubectl(f"wait inferenceservices --all -n {PROJECT} --for=condition=Ready --timeout=0")
    assert [top_class(ask(hertz, "usv-2")) for hertz in (60, 180)] == ["Cargo", "Tug"]
    wait_until(lambda: fused(partial(ask, 60)) == [USVS] * 3)


def test_a_schedule_trains_on_new_data_deploys_and_then_rests(project, tmp_path, ask):
    for number in range(20):
        write_tone(tmp_path / f"Tanker/{number}.wav", 1_000)
    upload(tmp_path, project.data)
    arguments = "--cron", "* * * * *", "--name", PROJECT, "--fleet", project.fleet, "--recipe=quick"
    result = hydrofleet(
        "schedule", project.data, *arguments, *options(*TINY, *BROAD), *SMALL_CLUSTER, "--json"
    )
    schedule, client = json.loads(result.stdout)["recurring_run_id"], project.kubeflow

    def fired():
        runs = client.list_runs(experiment_id=client.create_experiment(PROJECT).experiment_id).runs
        return [run.run_id for run in runs if run.recurring_run_id == schedule]

    wait_until(fired, 300, pause=5)
    finished(project, fired()[0])
    wait_until(lambda: len(fired()) > 1, 300, pause=2)
    client.disable_recurring_run(schedule)
    assert (champion().number, champion().tags["deployment"], deployed()) == (2, "ready", ["2"] * 3)
    assert top_class(ask(1_000, "usv-3")) == "Tanker"

    before = len(mlflow_runs())
    finished(project, fired()[1])
    assert "no new data" in logs(fired()[1])
    assert len(mlflow_runs()) == before


def test_a_broken_version_is_undone_and_a_rollback_goes_back(project, ask):
    failed = hydrofleet("promote", register_broken_version(), "--fleet", project.fleet, status=2)
    assert "does not start on usv-1. The earlier version is put back" in failed.stderr
    assert (champion().number, deployed()) == (2, ["2"] * 3)
    hydrofleet("rollback", "--fleet", project.fleet)
    assert (champion().number, deployed()) == (1, ["1"] * 3)
    assert "Tanker" not in ask(1_000, "usv-1")["scores"]


def submit(project, *settings, pipeline):
    arguments = f"--pipeline={pipeline}", "--recipe=quick", *options(*TINY, *settings)
    result = hydrofleet("submit", project.data, *arguments, *SMALL_CLUSTER, "--json")
    return json.loads(result.stdout)["run_id"]


@pytest.fixture(scope="module")
def search(project):
    """It runs beside the next test's run, to save time."""
    return submit(project, "tune.trials=4", pipeline="tuning")


def test_training_resumes_after_its_pod_is_deleted(project, search):
    steps = "train.min_steps=1500", "train.max_steps=1500", "checkpoint_seconds=2"
    run_id = submit(project, *steps, "train.stages=[supervised]", pipeline="training")

    def training_pod():
        running = (pod for pod in task_pods(run_id) if pod["status"]["phase"] == "Running")
        for name in (pod["metadata"]["name"] for pod in running):
            if "step 300 of" in try_kubectl(f"logs {name} -n kubeflow -c main").stdout:
                return name
        return None

    wait_until(training_pod, RUN_SECONDS, pause=2)
    kubectl(f"delete pod {training_pod()} -n kubeflow --grace-period=1")
    finished(project, run_id)
    assert "resuming from the checkpoint" in logs(run_id)


def test_two_workers_share_a_search(project, search):
    finished(project, search)
    workers = [pod for pod in task_pods(search) if "def run_trials" in json.dumps(pod)]
    assert len(workers) == 2
    trials = [run for run in mlflow_runs() if run.info.run_name.startswith("trial")]
    assert len(trials) == 4
