"""A challenger against the champions, in a real registry."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import (
    BROAD,
    hydrofleet,
    label_of,
    misleading_manifest,
    request_for,
    run_steps,
    stored,
    tone_folders,
    write_tone,
)
from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.packing import pack
from hydrofleet.config.settings import PromotionSettings, SplitSettings
from hydrofleet.data.dataset import build_dataset
from hydrofleet.data.splitting.ledger import read_ledger
from hydrofleet.data.splitting.partition import split_recordings
from hydrofleet.errors import NotExportable, UserError
from hydrofleet.inference.predictor import Predictor
from hydrofleet.promotion.fair_comparison import PredictedClasses
from hydrofleet.promotion.gate import compare, decide_promotion
from hydrofleet.registry import versions
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.steps.evaluate import evaluate
from hydrofleet.steps.ingest import ingest
from hydrofleet.steps.promote import promote
from hydrofleet.storage.formats import read_json, write_json
from hydrofleet.storage.store import Store
from hydrofleet.studies.in_process import build_model
from hydrofleet_serving.model import checked

pytestmark = pytest.mark.xdist_group("promotion")
CHEAP = *BROAD, "front_end.kind=log-mel", "model.resnext=false"
LENIENT = "promote.margin=1", "promote.class_margin=1", "promote.usv_margin=1"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tone_folders(tmp_path_factory.mktemp("data"), Cargo=20, Tug=20, Tanker=20)


@pytest.fixture(scope="module")
def first(data, tmp_path_factory):
    return run_steps(data, tmp_path_factory.mktemp("home"), *CHEAP)[0]


@pytest.fixture(scope="module")
def misleading(first, tmp_path_factory):
    return misleading_manifest(first, write_tone(tmp_path_factory.mktemp("odd") / "odd.wav", 3_000))


@pytest.fixture
def store(first, home):
    return Store(shutil.copytree(first.store.root, home))


def alias_numbers(store):
    return {alias: version.number for alias, version in versions.aliased_versions(store).items()}


def losses(wrong, margin, clips=1):
    """Where a model is worse than a perfect one, if it gets so many clips of class b wrong."""
    items = [
        stored(f"{n}", "ab"[n % 2], usv=f"usv-{n % 2}", split="val", clips=clips) for n in range(20)
    ]
    data = build_dataset(items, split_recordings(items, SplitSettings(), {}), usvs=1)
    labels = data.clips.label[data.labelled("val")]
    worse = labels.copy()
    worse[np.flatnonzero(labels)[:wrong]] = 0
    margins = PromotionSettings(margin=1, class_margin=margin, usv_margin=margin)
    comparisons = compare(
        PredictedClasses(worse, [worse] * 2),
        PredictedClasses(labels, [labels] * 2),
        data,
        labels >= 0,
        margins,
    )
    return [comparison.about for comparison in comparisons if comparison.lost]


@given(st.integers(3, 10), st.sampled_from([0, 0.3, 0.5]))
def test_a_loss_in_one_class_or_on_one_usv_counts_once_it_passes_its_margin(wrong, margin):
    assert losses(wrong, margin) == ["in b", "on usv-1"] * (wrong > 10 * margin)


@pytest.mark.parametrize("clips", [1, 50])
def test_a_loss_on_one_group_refuses_no_model_however_many_clips_it_has(clips):
    assert losses(clips, 0, clips) == []
    assert losses(4 * clips, 0, clips) == ["in b", "on usv-1"]


def test_losses_cannot_add_up_and_promotion_by_hand_can_be_rolled_back(store, misleading):
    assert run_steps(misleading, store.root, *CHEAP, *LENIENT)[1]["promoted"]
    assert alias_numbers(store) == {"champion": 2, "best": 1, "floor": 1}
    job, outcome = run_steps(misleading, store.root, *CHEAP)
    assert outcome["reason"].startswith("Worse than the best earlier champion, version 1")
    assert "0.0% against 100.0% in Tug" in versions.find_version(store, "3").tags["reason"]
    assert "Against earlier champions" in job.report.read_text()
    hydrofleet("promote", "latest")
    assert alias_numbers(store) == {"champion": 3, "best": 3, "floor": 3}
    for version in 2, 1:
        assert f"Version {version} is the champion again" in hydrofleet("rollback").stdout
    with pytest.raises(UserError, match="no way back"):
        versions.previous_champion(store)


def test_two_runs_that_finish_together_leave_the_better_champion(data, misleading, store):
    client = versions.connect(store)
    for alias in versions.ALIASES:
        client.delete_registered_model_alias("hydrofleet", alias)
    jobs = [ingest(request_for(source, store.root, *CHEAP)) for source in (data, misleading)]
    bundles = [build_model(job)[1] for job in jobs]
    evaluations = list(map(evaluate, jobs, bundles))
    assert [evaluation["verdict"]["passed"] for evaluation in evaluations] == [True, True]
    with ThreadPoolExecutor(2) as pool:
        entries = pool.map(promote, jobs, bundles, evaluations)
        good, _ = (read_json(store.path(entry)) for entry in entries)
    assert alias_numbers(store)["champion"] == good["version"]
    # The step runs again, as after pre-emption.
    again = read_json(store.path(promote(jobs[0], bundles[0], evaluations[0])))
    assert (again["version"], versions.find_version(store, "latest").number) == (good["version"], 3)


def test_a_model_that_lacks_a_class_of_the_champions_is_refused(data, store, tmp_path):
    fewer = shutil.copytree(data, tmp_path / "fewer", ignore=shutil.ignore_patterns("Tanker"))
    assert "lacks the class Tanker" in run_steps(fewer, store.root, *CHEAP)[1]["reason"]


def relabelled(data, manifest, name_of):
    rows = (f"{path},{name_of(path)}" for path in sorted(data.glob("*/*.wav")))
    manifest.write_text("\n".join(["path,label", *rows]))
    return manifest


@pytest.mark.parametrize("names", [{"Tug": "Towing"}, {"Cargo": "Merchant", "Tanker": "Merchant"}])
def test_renamed_and_merged_classes_are_compared_with_the_champions(data, store, tmp_path, names):
    manifest = relabelled(
        data, tmp_path / "m.csv", lambda path: names.get(path.parent.name, path.parent.name)
    )
    outcome = run_steps(manifest, store.root, *CHEAP)[1]
    assert outcome["promoted"]
    champion_accuracy = {row["about"]: row["rival"] for row in outcome["comparisons"]}
    assert champion_accuracy[f"in {max(names.values())}"] == 1


def test_a_corrected_typo_leaves_no_trace(data, first, store, tmp_path):
    paths, clips = first.load("recordings")["paths"], first.data.clips
    tested = paths[clips.recording[first.data.labelled("test")[0]]]
    ledger = read_ledger(store)

    def with_typo(typo):
        def name_of(path):
            return typo(path.parent.name) if str(path) == tested else path.parent.name

        return relabelled(data, tmp_path / "m.csv", name_of)

    with pytest.raises(UserError, match="looks like a slip for"):
        run_steps(with_typo(lambda name: name[:-2] + name[:-3:-1]), store.root, *CHEAP)
    job, outcome = run_steps(with_typo(lambda name: "Oiler"), store.root, *CHEAP)
    assert (outcome["promoted"], outcome["unscored"]) == (True, ["Oiler"])
    assert len(job.data.labelled("test")) == len(first.data.labelled("test")) - 1
    job, outcome = run_steps(data, store.root, *CHEAP)
    assert outcome["promoted"]
    assert (read_ledger(store), job.dataset) == (ledger, first.dataset)


def test_a_champion_whose_split_leaked_gives_way_once_the_vessels_are_named(tmp_path, home):
    data = tone_folders(tmp_path / "data", Cargo=80, Tug=80)
    first, outcome = run_steps(data, home, *CHEAP)
    assert outcome["promoted"]
    paths, clips = first.load("recordings")["paths"], first.data.clips
    rows = ["path,label,vessel"]
    for label, name in enumerate(first.data.classes):
        # Every vessel has pieces in several splits of the first run.
        pieces = sorted(np.flatnonzero(clips.label == label), key=clips.split.__getitem__)
        rows += [f"{paths[clips.recording[c]]},{name},{name}{n % 20}" for n, c in enumerate(pieces)]
    (tmp_path / "named.csv").write_text("\n".join(rows))
    outcome = run_steps(tmp_path / "named.csv", home, *CHEAP)[1]
    assert (outcome["promoted"], outcome["split_by"]) == (True, "vessel")
    assert outcome["metrics"]["fleet"]["groups"] == 8


def test_test_accuracy_far_below_validation_accuracy_is_noted_first(first, store, tmp_path):
    paths, clips, classes = first.load("recordings")["paths"], first.data.clips, first.data.classes
    rows = (
        f"{paths[n]},{classes[label - (split == 'test' and label > 0)]}"
        for n, label, split in zip(clips.recording, clips.label, clips.split, strict=True)
    )
    (tmp_path / "m.csv").write_text("\n".join(["path,label", *rows]))
    job, outcome = run_steps(tmp_path / "m.csv", store.root, *CHEAP)
    assert "validation groups but only" in outcome["notes"][0]
    assert 'class="box passed"' in first.report.read_text()
    assert 'class="box passed"' not in job.report.read_text()
    assert "does far worse on the test split" in job.report.read_text()


def test_a_champion_is_not_scored_on_what_it_trained_on(first, store, tmp_path):
    clips, paths = first.data.clips, first.load("recordings")["paths"]
    swapped = {"train": "val", "val": "train", "test": "test"}
    rows = (
        f"{paths[n]},{first.data.classes[label]},{swapped[split]}"
        for n, label, split in zip(clips.recording, clips.label, clips.split, strict=True)
    )
    (tmp_path / "turned.csv").write_text("\n".join(["path,label,split", *rows]))
    outcome = run_steps(tmp_path / "turned.csv", store.root, *CHEAP)[1]
    assert "trained on these validation groups" in outcome["reason"]


def test_a_bundle_that_gets_its_golden_sample_wrong_is_neither_promoted_nor_served(data, store):
    job = ingest(request_for(data, store.root, *CHEAP))
    bundle = build_model(job)[1]
    evaluation, model = evaluate(job, bundle), Bundle.open(store.path(bundle))
    (network,) = model.networks()
    network.head.weight.data = network.head.weight.roll(1, 0)
    (model.folder / "bundle.json").unlink()
    pack(model.folder, model.metadata, [network], None, model.novelty())
    assert (
        "usv-1 misclassifies the golden sample"
        in decide_promotion(job, bundle, evaluation["beats_chance"])["verdict"]["reason"]
    )
    with pytest.raises(UserError, match="The model is damaged"):
        checked(Predictor(store.path(bundle)))


def test_a_bundle_of_another_front_end_predicts_and_is_not_compared(data, store):
    folder = find_bundle(store, "champion")
    metadata = read_json(folder / "bundle.json")
    write_json(
        folder / "bundle.json",
        metadata | {"front_end_revision": metadata["front_end_revision"] - 1},
    )
    assert label_of(Bundle.open(folder), (data / "Tug/0.wav").read_bytes()) == "Tug"
    assert (
        "revision 1 of the front end" in run_steps(data, store.root, *CHEAP, "seed=1")[1]["reason"]
    )


def test_a_graph_that_cannot_be_written_stops_the_run(data, store, monkeypatch, tmp_path):
    def beyond_onnx(part, maps, profile):
        return maps.flatten(1).cummax(1).values, profile

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("hydrofleet.models.export_stages.ClassifierStage.forward", beyond_onnx)
    with pytest.raises(NotExportable):
        run_steps(data, store.root, *CHEAP, "seed=1")
    assert versions.find_version(store, "latest").number == 1
