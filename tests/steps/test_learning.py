"""Starting weights, the broad head, the guard, noise and resuming, through the real steps."""

import logging
import multiprocessing
import shutil
import subprocess

import numpy as np
import psutil
import pytest
import timm
import torch
from safetensors.torch import save_file

from helpers import (
    BROAD,
    TINY_OPTIONS,
    children,
    command,
    encoded,
    label_of,
    request_for,
    run_steps,
    snapshot,
    tone,
    tone_folders,
    write_tone,
)
from hydrofleet.bundle.loading import Bundle
from hydrofleet.errors import UserError
from hydrofleet.models.weights import load_tensors
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import load_histories, stage_record
from hydrofleet.steps import train
from hydrofleet.steps.featurise import featurise
from hydrofleet.steps.ingest import ingest
from hydrofleet.steps.pretrain import pretrain
from hydrofleet.steps.train import train_shared, validation_accuracy
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.store import Store
from hydrofleet.training import broad

pytestmark = pytest.mark.xdist_group("learning")
IMAGENET = "model.backbone=mobilenetv3_small_100", "start.weights=imagenet"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tone_folders(tmp_path_factory.mktemp("data"), Cargo=40, Tug=40)


@pytest.fixture(scope="module")
def first(data, tmp_path_factory):
    return run_steps(data, tmp_path_factory.mktemp("home"), *BROAD, "label_ratio=0.5", usvs=2)


@pytest.fixture
def store(first, home):
    return Store(shutil.copytree(first[0].store.root, home))


def test_a_broad_head_learns_and_reports_what_unlabelled_clips_gained(first):
    job, outcome = first
    assert (outcome["promoted"], outcome["metrics"]["fleet"]["accuracy"]) == (True, 1)
    (gain,) = outcome["gains"]
    assert (gain["labels_only"], gain["gain"], gain["shipped"]) == (1, 0, "with unlabelled clips")
    assert job.run.client.get_run(job.run_id).data.metrics["val_unlabelled_gain"] == 0
    assert "What the unlabelled clips gained" in job.report.read_text()


def test_only_sounds_like_the_training_set_get_a_label(first):
    bundle = Bundle.open(find_bundle(first[0].store, "champion"))
    assert [label_of(bundle, encoded(tone(180, 5, seed=seed), 8_000)) for seed in (1, 2)] == [
        "Tug"
    ] * 2
    pure = np.sin(2 * np.pi * 180 * np.arange(40_000) / 8_000)
    for strange in 0 * pure, pure, tone(1_500, 5), np.random.default_rng(0).random(40_000):
        assert label_of(bundle, encoded(strange, 8_000)) == "unknown"


def test_unlabelled_clips_that_do_harm_are_left_out(data, store, monkeypatch):
    honest = broad.pseudo_labels
    monkeypatch.setattr(broad, "pseudo_labels", lambda *arguments: 9 * honest(*arguments).flip(1))
    job, outcome = run_steps(data, store.root, *BROAD, "label_ratio=0.3", "broad.rounds=1")
    (gain,) = outcome["gains"]
    assert (gain["gain"], gain["shipped"]) == (-1, "labels only")
    assert outcome["metrics"]["fleet"]["accuracy"] == 1
    assert "Shipped: labels only" in outcome["notes"][-1]
    assert children(job)["train shared"].data.tags["shipped"] == "labels only"


def test_no_usv_fine_tunes_on_unlabelled_clips_that_the_guard_left_out(data, store, monkeypatch):
    monkeypatch.setattr(
        train,
        "validation_accuracy",
        lambda job, entry: stage_record(job, entry)["stage"] == "labels only",
    )
    job, outcome = run_steps(data, store.root, "label_ratio=0.5", "train.max_steps=4", usvs=2)
    assert outcome["gains"][0]["shipped"] == "labels only"
    stages = {row["network"]: row["lessons"][-1]["stage"] for row in load_histories(job)}
    assert stages["the network of usv-2"] == "supervised"


def test_noise_reaches_only_the_splits_that_it_is_asked_for(data, first, store, tmp_path):
    write_tone(tmp_path / "sea/hum.wav", 60)
    noise = "noise.kind=sea", f"noise.folder={tmp_path / 'sea'}", "noise.test_snr=-40"
    job, outcome = run_steps(data, store.root, *BROAD, "label_ratio=0.5", *noise, usvs=2)
    assert children(job)["train shared"].data.tags["reused"] == "True"
    assert outcome["metrics"]["fleet"]["accuracy"] == 0.5  # the hum sounds like Cargo
    assert "The test clips had sea noise added, at -40 dB SNR." in outcome["notes"]
    page = job.report.read_text()
    assert page.count("<b>Tug</b> predicted as <b>Cargo</b>") == page.count("data:image/png") == 8

    job = ingest(request_for(data, store.root, *BROAD, "noise.train_snr=0"))
    featurise(job)
    for split, changes in ("train", True), ("val", True), ("test", False):
        clips = job.data.labelled(split)
        clean, noisy = (features_of(source, split).profiles(clips) for source in (first[0], job))
        assert torch.equal(clean, noisy) != changes


def test_an_earlier_version_gives_its_backbone_and_its_ledger(data, store, tmp_path):
    fewer = shutil.copytree(data, tmp_path / "fewer", ignore=lambda *_: ["1.wav", "2.wav", "3.wav"])
    job = ingest(request_for(fewer, store.root, "start.weights=champion", "seed=7"))
    bundle = Bundle.open(find_bundle(store, "champion"))
    earlier = bundle.network("usv-1").backbone.state_dict()
    torch.testing.assert_close(load_tensors(job.weights(pretrain(job))), earlier)
    before, after = (
        {
            key
            for key, split in read_json(folder / "ledger.json")["sides"].items()
            if split == "train"
        }
        for folder in (bundle.folder, store.path(job.dataset))
    )
    assert before <= after


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            ["start.weights=1", "split.fold=1"],
            "trained on recordings or vessels that this run holds",
        ),
        (["start.weights=1", "model.stem=4"], "Version 1 has stem 8, and this recipe 4"),
        (["start.weights=9"], "No model '9'"),
        ([*IMAGENET, "start.folder=nowhere"], "model.safetensors is missing"),
        (["noise.kind=sea", "noise.folder=nowhere"], "holds no usable audio"),
    ],
)
def test_a_start_or_a_noise_that_cannot_be_had_is_refused(data, store, settings, message):
    before = snapshot(store.root).keys()
    with pytest.raises(UserError, match=message):
        ingest(request_for(data, store.root, *settings))
    assert snapshot(store.root).keys() == before


def test_imagenet_weights_come_from_a_folder_where_they_cannot_be_downloaded(
    data, store, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(UserError, match=r"could not be downloaded.*start\.folder=FOLDER"):
        pretrain(ingest(request_for(data, store.root, *IMAGENET)))

    weights = timm.create_model("mobilenetv3_small_100").state_dict()
    save_file(weights, tmp_path / "model.safetensors")
    job = ingest(request_for(data, store.root, *IMAGENET, f"start.folder={tmp_path}"))
    loaded = load_tensors(job.weights(pretrain(job)))
    assert torch.equal(loaded["model.conv_head.weight"], weights["conv_head.weight"])
    other = *IMAGENET, "model.backbone=resnet", f"start.folder={tmp_path}"
    with pytest.raises(UserError, match="does not hold the weights of resnet18"):
        pretrain(ingest(request_for(data, store.root, *other)))


def test_a_killed_run_resumes_from_its_checkpoint(data, store, tmp_path, caplog):
    run = command("run", data, *TINY_OPTIONS, "--set", "checkpoint_seconds=0")
    with subprocess.Popen(run, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "step 16 of 40" in line)
        for running in (process, *psutil.Process(process.pid).children(recursive=True)):
            running.kill()

    def trained(home):
        job = ingest(request_for(data, home))
        featurise(job)
        return job.weights(train_shared(job, "")).read_bytes()

    with caplog.at_level(logging.INFO, "hydrofleet"):
        assert trained(store.root) == trained(tmp_path / "never-stopped")
    assert caplog.text.count("resuming from the checkpoint") == 1
    assert not store.names("checkpoints")


def test_the_papers_stages_run_in_order_beside_the_labels_alone(data, store):
    stages = ["self-supervised", "supervised", "semi-supervised", "self-distillation"]
    settings = f"train.stages={stages}", "label_ratio=0.5", "train.max_steps=10", "train.sea=true"
    job, _ = run_steps(data, store.root, *settings)
    (history,) = load_histories(job)
    steps = [(record["stage"], record["curve"][-1]["step"]) for record in history["lessons"]]
    assert steps == list(zip([*stages, "labels only"], [3, 3, 10, 3, 3], strict=True))


def test_the_default_recipe_learns_real_sounds_from_few_labels(real_data, home):
    settings = "labels_per_class=5", "split.fold=1", "train.epochs=3"
    _, outcome = run_steps(real_data / "esc10", home, *settings, recipe="default")
    assert outcome["metrics"]["fleet"]["accuracy"] > 0.7
    assert len(outcome["gains"]) == 1
    assert any("do nothing" in note and "train.epochs" in note for note in outcome["notes"])


def test_two_processes_share_a_step_and_learn(tmp_path, home):
    data = tone_folders(tmp_path / "data", Cargo=5, Tug=5)
    jobs = [
        ingest(request_for(data, home, f"processes={count}", "train.stages=[supervised]"))
        for count in (1, 2)
    ]
    featurise(jobs[0])
    entries = [train_shared(job, "") for job in jobs]
    assert list(map(validation_accuracy, jobs, entries)) == [1, 1]
    assert (
        len({job.weights(entry).read_bytes() for job, entry in zip(jobs, entries, strict=True)})
        == 2
    )
    assert not multiprocessing.active_children()
