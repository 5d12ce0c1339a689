"""Using a trained model: the command, Python, MLflow and ONNX."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import crowsetta
import mlflow
import numpy as np
import onnxruntime
import pyarrow.parquet as pq
import pytest
import soundfile
import torch
from PIL import Image

import hydrofleet as library
from helpers import (
    BROAD,
    command,
    cut,
    environment,
    hydrofleet,
    json_lines,
    listing_of,
    run_steps,
    snapshot,
    tone,
    tone_folders,
    write_tone,
)
from hydrofleet.bundle.loading import Bundle
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.features import Extractor
from hydrofleet.inference.archive.tables import is_unchecked_table
from hydrofleet.media.windowing import quantised
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.registry.tracking import tracking_uri
from hydrofleet.registry.versions import bundle_entry
from hydrofleet.storage.outputs import replacing_output
from hydrofleet.storage.store import open_store

pytestmark = pytest.mark.xdist_group("predict")
HERTZ = {"Background": 60, "=Tug": 180, "Cargo": 540}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("predict")
    data = tone_folders(root / "data", **dict.fromkeys(HERTZ, 15))
    settings = "unknown.keep=1", "split.val=0.3"
    assert run_steps(data, root / "home", *BROAD, *settings)[1]["promoted"]
    return root / "home"


@pytest.fixture(autouse=True)
def store(trained, home, monkeypatch):
    monkeypatch.setenv("HYDROFLEET_HOME", str(trained))
    return open_store()


def write(path, *parts):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(
        path, np.concatenate([tone(HERTZ[name], seconds) for name, seconds in parts]), 8_000
    )
    return path


@pytest.fixture
def day(tmp_path):
    """A tug across two files, and then a cargo ship."""
    write(tmp_path / "day/bow_20240501T120000Z.wav", ("Background", 30), ("=Tug", 30))
    write(
        tmp_path / "day/bow_20240501T120100Z.wav", ("=Tug", 20), ("Background", 60), ("Cargo", 22)
    )
    return tmp_path / "day"


def test_passages_as_json_and_from_python(day):
    tug, cargo = json_lines(hydrofleet("predict", day, "--passages", "--json"))
    assert (tug["label"], tug["start"], tug["end"], tug["seconds"]) == ("=Tug", 30, 20, 50)
    assert (tug["start_utc"], tug["end_utc"]) == ("2024-05-01T12:00:30Z", "2024-05-01T12:01:20Z")
    assert (cargo["label"], cargo["end"], cargo["end_path"]) == ("Cargo", 102, tug["end_path"])
    passages = library.load_model().passages(day)
    assert [passage["confidence"] for passage in passages] == [
        tug["confidence"],
        cargo["confidence"],
    ]


def test_tables_are_read_back_by_other_programs(day, tmp_path):
    for name in "a.csv", "a.parquet", "a.selections.txt", "a.txt":
        hydrofleet("predict", day, "--passages", "--out", tmp_path / name)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as stream:
        assert [row["label"] for row in csv.DictReader(stream)] == ["'=Tug", "Cargo"]
    table = pq.read_table(tmp_path / "a.parquet").to_pydict()
    assert (table["label"], f"{table['start_utc'][1]:%T%z}") == (["=Tug", "Cargo"], "12:02:20+0000")
    boxes = crowsetta.formats.bbox.Raven.from_file(tmp_path / "a.selections.txt").to_bbox()
    labels = crowsetta.formats.seq.AudSeq.from_file(tmp_path / "a.txt").to_seq().segments
    by_file = [("'=Tug", 30, 60), ("'=Tug", 60, 80), ("Cargo", 140, 162)]
    assert [(row.label, row.onset, row.offset) for row in boxes] == by_file
    whole = [("'=Tug", 30, 80), ("Cargo", 140, 162)]
    assert [(row.label, row.onset_s, row.offset_s) for row in labels] == whole


def test_a_raven_table_of_predictions_is_no_label_until_it_is_checked(day):
    hydrofleet("predict", day, "--passages", "--out", table := day / "all.selections.txt")
    assert not any(item.label for item in listing_of(day).recordings)
    table.write_text(table.read_text().replace("\tno\n", "\tyes\n"))
    labelled = [
        (item.label, item.start, item.end) for item in listing_of(day).recordings if item.label
    ]
    assert labelled == [("=Tug", 30, 60), ("=Tug", 0, 20), ("Cargo", 80, 102)]


@pytest.mark.parametrize(
    ("option", "name", "content"),
    [
        ("--out", "a.txt", "0.000\t10.000\tTanker\n"),
        ("--out", "a.selections.txt", "Begin Time (s)\tEnd Time (s)\tLabel\n0\t9\tTug\n"),
        ("--out", "manifest.csv", "path,label\na.wav,Tug\n"),
        ("--out", "manifest.parquet", "PAR1"),
        ("--plot", "photo.png", "a photograph"),
    ],
)
def test_peoples_files_are_never_replaced(day, store, option, name, content):
    (day / name).write_text(content)
    before = snapshot(day), snapshot(store.root / "predictions")
    result = hydrofleet("predict", day, "--passages", option, day / name, status=2)
    assert "left alone" in result.stderr
    assert (snapshot(day), snapshot(store.root / "predictions")) == before


@pytest.mark.parametrize("name", ["a.txt", "a.selections.txt", "manifest.csv"])
def test_a_table_is_no_label_and_can_be_replaced_until_someone_corrects_it(tmp_path, name):
    audio = write(tmp_path / "Cargo/a.wav", ("Cargo", 20))
    hydrofleet("predict", audio, "--overlap", 0.3, "--out", table := tmp_path / name)
    hydrofleet("predict", audio, "--passages", "--out", table)
    listing = listing_of(tmp_path)
    assert [(item.label, item.end) for item in listing.recordings] == [("Cargo", None)]
    assert [item.path for item in listing.skipped] == [str(table)]
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))  # as git may on Windows
    assert listing_of(tmp_path).recordings == listing.recordings
    table.write_text(corrected := re.sub(r"Cargo(?!/)", "Ferry", table.read_text()))
    assert "has been changed" in hydrofleet("predict", audio, "--out", table, status=2).stderr
    assert table.read_text() == corrected
    # The other two say which rows are checked.
    assert listing_of(tmp_path).recordings[0].label == ("Ferry" if name == "a.txt" else "Cargo")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.selections.txt", "a.png"])
def test_an_output_without_its_checksum_is_replaced_and_a_copy_kept(day, name):
    arguments = "predict", day, "--plot" if name == "a.png" else "--out", day / name
    hydrofleet(*arguments)
    (day / f".{name}.sha256").unlink()
    old = (day / name).read_bytes()
    hydrofleet(*arguments, "--passages")
    assert [copy.read_bytes() for copy in day.glob("*.bak")] == [old]


def test_a_checked_table_is_kept_even_without_its_checksum(day):
    hydrofleet("predict", day, "--passages", "--out", day / "all.selections.txt")
    checked = (day / "all.selections.txt").read_text().replace("\tno\n", "\tyes\n", 1)
    (table := day / "copy.selections.txt").write_text(checked)
    hydrofleet("predict", day, "--out", table, status=2)
    assert table.read_text() == checked


def test_a_table_as_a_manifest_gives_only_the_labels_that_are_checked(day, tmp_path):
    hydrofleet("predict", day, "--passages", "--out", table := tmp_path / "ships.csv")
    with pytest.raises(UserError, match="holds predictions"):
        listing_of(table)
    header, tug, cargo = table.read_text().splitlines()
    table.write_text(f"{header},checked\n{tug},yes\n{cargo},\n")
    labels = [(item.label, item.start, item.end) for item in listing_of(table).recordings]
    assert labels == [("=Tug", 0, 20), ("=Tug", 30, None), ("", 80, 102)]


def test_an_edit_made_while_predict_runs_is_kept(tmp_path):
    def write_while_someone_saves():
        with replacing_output(tmp_path / "a.txt", is_unchecked_table) as partial:
            partial.write_text("0.000\t5.000\tCargo\n")
            (tmp_path / "a.txt").write_text("0\t5\tTug\n")

    with pytest.raises(UserError, match="left alone"):
        write_while_someone_saves()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["0\t5\tTug\n"]


def test_a_bad_file_is_listed_and_the_rest_are_in_the_table_and_the_plot(day, tmp_path):
    (day / "broken.wav").write_text("no audio")
    out, plot = tmp_path / "windows.parquet", tmp_path / "day.png"
    result = hydrofleet("predict", day, "--overlap", 2.5, "--out", out, "--plot", plot, status=2)
    assert "broken.wav: not readable" in result.stderr.splitlines()[-1]
    table = pq.read_table(out).to_pydict()
    assert table["start"][:3] == [0, 2.5, 5]
    assert (table["end"][-1], table["label"][-1]) == (102, "Cargo")
    assert table["score_Cargo"][-1] == pytest.approx(table["confidence"][-1], abs=1e-4)
    colours = {colour for _, colour in Image.open(plot).convert("RGB").getcolors(1 << 24)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours  # of the two passages


def test_a_killed_batch_goes_on_with_no_window_lost_or_doubled(tmp_path, store):
    write(long := tmp_path / "long.wav", ("=Tug", 320))
    options = long, "--overlap", 4.5, "--json"
    with subprocess.Popen(command("predict", *options), stdout=subprocess.PIPE) as killed:
        before = [json.loads(killed.stdout.readline()) for _ in range(250)]
        killed.kill()
    (page,) = (path for path in store.root.glob("predictions/*/*") if path.stat().st_size > 15_000)
    written = page.stat().st_mtime_ns
    after = json_lines(hydrofleet("predict", *options))
    assert page.stat().st_mtime_ns == written
    assert after[:250] == before
    assert after == library.load_model().predict(long, overlap=4.5)
    write(long, ("Cargo", 5))
    assert [window["label"] for window in json_lines(hydrofleet("predict", *options))] == ["Cargo"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.xlsx"], "names no format"),
        (["--out", "/no/folder/a.csv"], "Cannot write"),
        (["--out", "a.wav", "--format", "csv"], "name of a recording"),
        (["--plot", "a.gif"], "no kind of picture"),
        (["--overlap", "5"], "Give 0 to 4.5"),
        (["nowhere.wav"], "Nothing is at"),
    ],
)
def test_mistakes_are_refused_before_any_work(day, options, message):
    result = hydrofleet("predict", day, *options, status=2)
    assert (message in result.stderr, result.stdout) == (True, "")


def test_a_table_replaces_neither_a_pipe_nor_a_good_table_with_nothing(tmp_path, day):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    assert "Cannot write" in hydrofleet("predict", day, "--out", pipe, status=2).stderr
    hydrofleet("predict", day, "--out", good := tmp_path / "good.csv")
    before = good.read_text()
    hydrofleet("predict", write_tone(tmp_path / "a.wav", seconds=0.1), "--out", good, status=2)
    assert (pipe.is_fifo(), good.read_text()) == (True, before)


def test_the_readmes_three_lines_run_without_torch_or_mlflow(tmp_path, trained):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    lines = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert len(lines.split("\n")) - lines.split("\n").count("") == 3
    write(tmp_path / "passage.wav", ("Cargo", 5))
    check = "import sys; assert not {'torch', 'mlflow'} & sys.modules.keys()"
    program = [sys.executable, "-c", lines + check * (not torch.cuda.is_available())]
    printed = subprocess.check_output(program, cwd=tmp_path, env=environment(trained), text=True)
    assert "'label': 'Cargo'" in printed


def test_python_raises_on_a_bad_file(tmp_path):
    with pytest.raises(UnusableFile, match=r"short\.wav: shorter than 1 s"):
        library.load_model(1).predict(write_tone(tmp_path / "short.wav", seconds=0.3))


def test_the_quick_look_up_agrees_with_mlflow(store):
    for name in "champion", "Latest", "1":
        assert find_bundle(store, name) == store.path(bundle_entry(store, name))
    with pytest.raises(UserError, match="No model '2'"):
        find_bundle(store, "2")


def test_mlflow_loads_a_registered_version(store, day, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(store))
    path = min(day.iterdir())
    table = mlflow.pyfunc.load_model("models:/hydrofleet@champion").predict(
        [path, path.read_bytes()]
    )
    expected = [window["scores"] for window in library.load_model().predict(path)]
    assert table["scores"].tolist() == 2 * expected
    assert table["input"].tolist() == [0] * 12 + [1] * 12
    with pytest.raises(UserError, match="no USV 'nobody'"):
        mlflow.pyfunc.load_model("models:/hydrofleet/1", model_config={"usv": "nobody"})


def test_the_exported_file_agrees_with_predict_and_torch_on_real_clips(real_data, store, tmp_path):
    hydrofleet("export", out := tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(out)
    properties = session.get_modelmeta().custom_metadata_map
    assert (properties["sample_rate"], json.loads(properties["classes"])) == (
        "22050",
        sorted(HERTZ),
    )
    paths = [real_data / "deepship/Tanker/10.wav", *sorted(real_data.glob("sanctsound/*/*"))[::8]]
    cuts = [window for path in paths for window in cut(path.read_bytes(), cover_end=True)]
    clips = np.stack([*(window.samples for window in cuts), np.zeros(110_250, np.float32)])
    scores, novelty = session.run(None, {"waveform": clips})
    np.testing.assert_allclose(scores[-1], 1 / 3)
    windows = library.load_model().predict(*paths)
    predicted = np.array([list(window["scores"].values()) for window in windows])
    assert predicted.std(0).max() > 0.01
    np.testing.assert_allclose(scores[:-1], predicted, atol=1e-3)
    assert (novelty[:-1] > 1).tolist() == [window["label"] == "unknown" for window in windows]
    bundle = Bundle.open(find_bundle(store, "champion"))
    with torch.no_grad():
        features = Extractor(bundle.metadata.front_end)(
            torch.tensor(np.stack([np.multiply(*quantised(clip)) for clip in clips[:-1]]))
        ).as_cached()
        np.testing.assert_allclose(
            scores[:-1], bundle.networks()[0](features)[1].softmax(1), atol=1e-3
        )


@pytest.mark.parametrize("part", ["network-0.onnx", "front-end.onnx", "bundle.json"])
def test_a_damaged_bundle_is_refused(store, tmp_path, part):
    copy = shutil.copytree(find_bundle(store, "champion"), tmp_path / "bundle")
    assert library.load_model(copy).classes == sorted(HERTZ)
    content = bytearray((copy / part).read_bytes())
    content[len(content) // 2] ^= 0x80
    (copy / part).write_bytes(content)
    with pytest.raises(UserError, match=f"{part} is damaged"):
        library.load_model(copy)
