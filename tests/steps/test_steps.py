"""The steps together, in one process, against a real MLflow store."""

import os
import shutil

import pytest
import soundfile
from bs4 import BeautifulSoup

from helpers import children, run_steps, snapshot, tone_folders, write_tone
from hydrofleet.bundle.loading import Bundle
from hydrofleet.errors import UserError
from hydrofleet.inference.predictor import Predictor
from hydrofleet.media.audio_file import SIMULATED
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.registry.tracking import connect
from hydrofleet.runs.job import Job
from hydrofleet.storage.store import Store

pytestmark = pytest.mark.xdist_group("steps")
ODD_NAME = "<b>Tug & 'co' $_$"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    counts = {"Cargo": 20, ODD_NAME: 20, "Rare": 2, "unlabelled": 3}
    return tone_folders(tmp_path_factory.mktemp("data"), **counts)


@pytest.fixture(scope="module")
def first(data, tmp_path_factory):
    return run_steps(data, tmp_path_factory.mktemp("home"), usvs=2)


@pytest.fixture
def store(first, home):
    """A copy of the store after the first run."""
    return Store(shutil.copytree(first[0].store.root, home))


def bundle_files(store, model):
    return {path.name: content for path, content in snapshot(find_bundle(store, model)).items()}


def test_a_model_that_learns_is_promoted_and_labels_files(first, data):
    job, outcome = first
    assert (outcome["version"], outcome["promoted"]) == (1, True)
    assert outcome["metrics"]["fleet"]["accuracy"] == 1
    with (data / "Cargo/0.wav").open("rb") as stream:
        (window,) = Predictor(find_bundle(job.store, "champion"), "USV-2").label(stream)
    assert window["label"] == "Cargo"
    assert sum(window["scores"].values()) == pytest.approx(1, abs=1e-4)


def test_mlflow_holds_a_child_for_each_step_and_usv(first):
    job, _ = first
    runs, parent = children(job), job.run.client.get_run(job.run_id)
    assert runs.keys() == {
        "ingest",
        "featurise",
        "pretrain",
        "train shared",
        "train usv-1",
        "train usv-2",
        "fuse",
        "evaluate",
        "promote",
    }
    assert {run.info.status for run in (parent, *runs.values())} == {"FINISHED"}
    assert "skipped" in runs["pretrain"].data.tags
    assert {"data_hash", "code_version", "train.alpha"} <= parent.data.params.keys()
    assert parent.data.metrics["test_accuracy"] == 1
    assert (
        len(
            job.run.client.get_metric_history(
                runs["train shared"].info.run_id, "semi-supervised/loss"
            )
        )
        == 10
    )
    assert "report.html" in [item.path for item in job.run.client.list_artifacts(job.run_id)]


def test_the_report_says_what_is_unscored_and_keeps_names_as_text(first):
    job, outcome = first
    report = job.report.read_text()
    assert outcome["unscored"] == ["Rare"]
    assert "unscored" in report
    assert ODD_NAME not in report
    assert "&lt;b&gt;Tug &amp;" in report
    page = BeautifulSoup(report, "html.parser")
    # Three charts of the scores, and the curves of three networks.
    assert len(page.find_all("svg")) == 6
    assert ODD_NAME in [element.get_text() for element in page.svg.find_all("text")]
    assert not page.find_all(["script", "link", "iframe"])


def test_a_second_run_computes_nothing_again_even_in_a_moved_and_tidied_store(data, store):
    client = connect(store)
    client.delete_experiment(client.get_experiment_by_name("hydrofleet").experiment_id)
    job, outcome = run_steps(data, store.root, usvs=2)
    assert len(list(store.root.glob("artifacts/*/artifacts/report.html"))) == 2
    runs = children(job)
    assert runs["featurise"].data.metrics == {"clips_computed": 0, "clips_cached": 45}
    assert runs["train usv-1"].data.tags["reused"] == "True"
    assert any(name.endswith("/val_accuracy") for name in runs["train usv-1"].data.metrics)
    assert outcome["version"] == 2
    assert find_bundle(store, "champion") == find_bundle(store, "1") == find_bundle(store, "2")


def test_the_same_seed_gives_the_same_model_anywhere(first, data, tmp_path):
    moved = shutil.copytree(data, tmp_path / "moved")
    job, _ = run_steps(moved, tmp_path / "elsewhere", "device=cpu", usvs=2)
    again, _ = run_steps(data, tmp_path / "home", "device=cpu", usvs=2)
    assert bundle_files(job.store, "latest") == bundle_files(again.store, "latest")
    run_steps(data, tmp_path / "home", "device=cpu", "seed=1", usvs=2)
    assert bundle_files(job.store, "latest") != bundle_files(again.store, "latest")


@pytest.mark.parametrize(("sharing", "networks"), [("shared", [0, 0]), ("own", [0, 1])])
def test_a_refused_model_is_registered_and_the_champion_stays(data, store, sharing, networks):
    settings = "split.by=clip", f"train.sharing={sharing}", "train.max_steps=2"
    job, outcome = run_steps(data, store.root, *settings, usvs=2)
    assert (outcome["version"], outcome["promoted"], outcome["split_by"]) == (2, False, "clip")
    assert "Split by clip" in job.report.read_text()
    assert find_bundle(store, "champion") == find_bundle(store, "1") != find_bundle(store, "latest")
    assert Bundle.open(find_bundle(store, "latest")).metadata.networks == networks


def test_a_simulated_model_does_not_replace_a_real_champion(data, store, tmp_path):
    mixed = shutil.copytree(data, tmp_path / "mixed")
    samples, rate = soundfile.read(write_tone(mixed / "unlabelled/made.wav"))
    with soundfile.SoundFile(mixed / "unlabelled/made.wav", "w", rate, 1) as sound:
        sound.comment = SIMULATED
        sound.write(samples)
    (mixed / os.fsdecode(b"Cargo/caf\xe9.wav")).touch()
    job, outcome = run_steps(mixed, store.root)
    assert (outcome["simulated"], outcome["promoted"]) == (True, False)
    assert "does not replace" in outcome["reason"]
    assert "does not replace" in job.report.read_text()


def test_a_usv_needs_only_its_own_part_of_the_bundle(store):
    folder = find_bundle(store, "champion")
    for name in ("network-0.onnx", "network-0.safetensors", "fusion.safetensors", "ledger.json"):
        (folder / name).unlink()
    assert Predictor(folder, "usv-2").usv == "usv-2"
    with pytest.raises(UserError, match="Choose from usv-1, usv-2"):
        Predictor(folder, "usv-3")


@pytest.mark.parametrize("model", ["7", "greatest", "1' OR '1'='1"])
def test_an_unknown_version_is_refused(first, model):
    with pytest.raises(UserError, match="from 1 to 1"):
        find_bundle(first[0].store, model)


def test_a_failing_step_fails_its_runs(first, store):
    job = Job(**first[0].model_dump() | {"home": str(store.root)})
    with pytest.raises(ZeroDivisionError), job.step("doomed"):
        raise ZeroDivisionError
    assert children(job)["doomed"].info.status == "FAILED"
    assert job.run.client.get_run(job.run_id).info.status == "FAILED"


def test_refused_data_leaves_a_used_store_as_it_was(store, tmp_path):
    for name in ("A/x.wav", "A/y.wav", "B/x.wav"):
        write_tone(tmp_path / "few" / name)
    before = snapshot(store.root)
    with pytest.raises(UserError, match="Too few vessels"):
        run_steps(tmp_path / "few", store.root)
    assert snapshot(store.root) == before
