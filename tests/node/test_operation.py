"""From recordings in S3 to three endpoints, all in pods. The tests run in order."""

import json
import os
import shutil
import time
from contextlib import ExitStack
from functools import partial

import pytest
import requests
import yaml
from stand_ins import run_as_pods, set_ready

from clusters import (
    AS_PIPELINE,
    USVS,
    champion,
    deployed,
    fused,
    operators_variables,
    predict,
    register_broken_version,
    top_class,
    upload,
    use,
)
from fleets import wait_until
from helpers import (
    BROAD,
    CHECKOUT,
    TINY,
    hydrofleet,
    run_steps,
    tone_folders,
    write_tone,
)
from hydrofleet.registry.tracking import connect
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from kubectl import forwarded, get, kubectl, secret, try_kubectl

pytestmark = pytest.mark.filterwarnings("ignore:.*(no effect in|non-Python base image)")
RECORDINGS, FLEET = "s3://recordings/labelled", "s3://recordings/fleet.yaml"


def retrain():
    compiled = CHECKOUT / "pipelines/compiled/retraining.yaml"
    run_as_pods(compiled, data=RECORDINGS, fleet=FLEET, recipe="quick", overrides=[*TINY, *BROAD])


def runs():
    client = connect(open_store())
    return client.search_runs([client.get_experiment_by_name("hydrofleet").experiment_id])


@pytest.fixture
def ask(tmp_path):
    def ask(hertz, usv, **query):
        service = get(f"service/hydrofleet-{usv}-predictor")["spec"]["clusterIP"]
        return predict(service, usv, write_tone(tmp_path / f"{usv}.wav", hertz), **query)

    return lambda *arguments, **query: retrying(partial(ask, *arguments, **query))


def retrying(request):
    """A Service leads to a pod only a moment after the pod is ready."""
    for _ in range(20):
        try:
            return request()
        except requests.ConnectionError:
            time.sleep(0.5)
    return request()


def edited_fleet(shore, **changes):
    fleet = yaml.safe_load(shore.fleet.read_text())
    for usv in fleet["usvs"]:
        usv |= changes.get(usv["name"].replace("-", ""), {})
    (shore.root / "edited.yaml").write_text(yaml.safe_dump(fleet))
    return shore.root / "edited.yaml"


def test_the_compiled_pipeline_runs_as_pods_and_deploys_its_champion(shore, ask, capfd):
    S3Path.parse(FLEET).upload(shore.fleet)
    upload(tone_folders(shore.root / "first", Cargo=20, Tug=20), RECORDINGS)
    retrain()
    assert (champion().number, champion().tags["deployment"]) == (1, "ready")
    assert (shore.updates[0], deployed()) == (("usv-1", "1"), ["1"] * 3)
    assert [top_class(ask(hertz, "usv-2")) for hertz in (60, 180)] == ["Cargo", "Tug"]
    assert sum("kfp_run_id" in run.data.tags for run in runs()) == 1
    pods = get("pods", "kubeflow")["items"]
    assert {pod["status"]["phase"] for pod in pods} == {"Succeeded"}
    objects = get("inferenceservices,configmaps")
    visible = str([capfd.readouterr(), [run.to_dictionary() for run in runs()], pods, objects])
    assert secret("hydrofleet.pipeline", "kubeflow")["AWS_SECRET_ACCESS_KEY"] not in visible
    assert secret("hydrofleet", "kubeflow")["MLFLOW_TRACKING_PASSWORD"] not in visible


def test_mlflow_shows_a_report_with_the_keys_that_came_after_its_start(shore):
    (run,) = (run for run in runs() if "kfp_run_id" in run.data.tags)
    assert f"/runs/details/{run.data.tags['kfp_run_id']})" in run.data.tags["mlflow.note.content"]
    address = f"{os.environ['MLFLOW_TRACKING_URI']}/get-artifact"
    query = {"run_id": run.info.run_id, "path": "report.html"}
    account = "admin", os.environ["MLFLOW_TRACKING_PASSWORD"]
    assert "Cargo" in requests.get(address, query, auth=account).text


def test_three_usvs_fuse_through_their_services(ask):
    wait_until(lambda: fused(partial(ask, 60)) == [USVS] * 3)


def test_without_new_data_nothing_is_trained_or_restarted(shore):
    for verb in "label", "annotate":  # What an operator adds must not block a pipeline.
        kubectl(f"{verb} inferenceservices --all -n hydrofleet team=sonar")
    before = len(runs()), len(shore.updates)
    retrain()
    assert (len(runs()), len(shore.updates)) == before


def test_a_pipeline_cannot_move_an_endpoint():
    service = json.loads(get("configmap/hydrofleet-usv-1-ready")["data"]["service"])
    service["spec"]["predictor"]["nodeSelector"] = {"kubernetes.io/hostname": "another"}
    apply = f"apply --server-side --force-conflicts --dry-run=server {AS_PIPELINE} -f -"
    assert "cannot move an endpoint" in try_kubectl(apply, document=service).stderr


def test_a_second_version_reaches_a_usv_that_pulls_and_waits_for_one_out_of_range(shore, home, ask):
    for number in range(20):
        write_tone(shore.root / f"second/Tanker/{number}.wav", 1_000)
    upload(shore.root / "second", RECORDINGS)
    assert run_steps(RECORDINGS, home, *BROAD, f"fleet.file={FLEET}")[1]["promoted"]
    labels = {"kubernetes.io/hostname": "at-sea"}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "at-sea", "labels": labels}}
    kubectl("create -f -", document=node)
    set_ready("node/at-sea", "Unknown")
    kubectl(
        "patch configmap hydrofleet -n hydrofleet -p", '{"data":{"HYDROFLEET_PULL_SECONDS":"1"}}'
    )
    fleet = edited_fleet(shore, usv2={"context": "node"}, usv3={"node": "at-sea"})
    states = json.loads(hydrofleet("deploy", fleet, "--json").stdout)["usvs"]
    assert list(states.values()) == ["ready", "ready", "pending"]
    assert (champion().tags["deployment"], deployed()) == ("pending on usv-3", ["2", "pulled", "2"])
    assert [top_class(ask(1_000, usv)) for usv in USVS[:2]] == ["Tanker"] * 2


def test_a_broken_version_stops_at_the_canary_and_says_why(shore, ask):
    shore.updates.clear()
    fleet = edited_fleet(shore, usv2={"context": "node"}, usv3={"node": "at-sea"})
    failed = hydrofleet("promote", register_broken_version(), "--fleet", fleet, status=2).stderr
    assert "does not start on usv-1. The earlier version is put back" in failed
    assert "is damaged" in failed
    assert (champion().number, deployed()) == (2, ["2", "pulled", "2"])
    wait_until(lambda: shore.updates == [("usv-1", "3"), ("usv-1", "2")])


def test_a_rollback_reaches_the_usv_that_pulls_with_no_restart(shore, ask):
    def pod():
        (item,) = get("pods -l hydrofleet.io/usv=usv-2")["items"]
        return item["metadata"]["uid"], item["status"]["containerStatuses"][0]["restartCount"]

    before = pod()
    hydrofleet("rollback", "--fleet", edited_fleet(shore, usv2={"pull": True}))
    assert (champion().number, deployed(), pod()) == (1, ["1", "pulled", "1"], before)
    assert "Tanker" not in ask(1_000, "usv-2")["scores"]
    wait_until(lambda: fused(partial(ask, 60)) == [USVS] * 3)


def test_a_boat_whose_cluster_is_silent_is_pending_and_gets_manifests_to_carry(shore, tmp_path):
    kubectl("config set-cluster at-sea --server=https://127.0.0.1:1")
    kubectl("config set-context at-sea --cluster=at-sea --user=admin")
    fleet = edited_fleet(shore, usv2={"pull": True}, usv3={"context": "at-sea"})
    states = json.loads(hydrofleet("deploy", fleet, "--json").stdout)["usvs"]
    assert list(states.values()) == ["ready", "ready", "pending"]
    hydrofleet("deploy", fleet, "--out", tmp_path / "out")
    apply = "apply --server-side --force-conflicts --dry-run=server -f"
    assert kubectl(apply, tmp_path / "out").count("inferenceservice") == 3


def test_with_tls_a_usv_pulls_and_serves_and_plain_http_fails(shore, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "k8s", tmp_path / "k8s")
    overlay = tmp_path / "k8s/overlays/dev/kustomization.yaml"
    document = yaml.safe_load(overlay.read_text())
    document["components"] += ["../../tls/s3", "../../tls/endpoints"]
    overlay.write_text(yaml.safe_dump(document))
    kubectl("apply --server-side --force-conflicts -k", overlay.parent)
    kubectl("delete pod s3-0 -n hydrofleet --grace-period=1")  # It is slow to stop.
    kubectl("rollout status statefulset/s3 -n hydrofleet --timeout=2m")
    with ExitStack() as stack:
        use(operators_variables(stack, tmp_path), monkeypatch)
        assert os.environ["AWS_ENDPOINT_URL"].startswith("https:")
        hydrofleet("deploy", edited_fleet(shore, usv2={"pull": True}), "--model", 2)
    with forwarded("service/hydrofleet-usv-2-predictor", 80) as port:
        request = partial(
            predict, f"127.0.0.1:{port}", "usv-2", write_tone(tmp_path / "a.wav", 1_000)
        )
        assert top_class(request(shore.root / "keys/endpoints.pem")) == "Tanker"
        with pytest.raises(requests.ConnectionError):
            request()


def test_usvs_serve_again_after_a_restart_with_s3_stopped(shore, tmp_path):
    kubectl("delete statefulset s3 -n hydrofleet --cascade=orphan")
    kubectl("delete pod s3-0 -n hydrofleet --grace-period=1")
    kubectl("delete pods -n hydrofleet -l", "hydrofleet.io/usv in (usv-1, usv-2)")
    for usv in "usv-1", "usv-2":
        kubectl(
            f"wait pods -n hydrofleet -l hydrofleet.io/usv={usv} --for=condition=Ready --timeout=2m"
        )
        with forwarded(f"service/hydrofleet-{usv}-predictor", 80) as port:
            file, certificates = (
                write_tone(tmp_path / "a.wav", 1_000),
                shore.root / "keys/endpoints.pem",
            )
            assert top_class(predict(f"127.0.0.1:{port}", usv, file, certificates)) == "Tanker"
