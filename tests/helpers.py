"""Test data, and ways to run commands and the pipeline.

Slow imports are inside the functions that need them.
"""

import io
import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from hydrofleet.config.recipe import load_recipe
from hydrofleet.data.listing import list_recordings
from hydrofleet.data.recording import Recording
from hydrofleet.data.shards import IngestRecord, StoredRecording
from hydrofleet.data.summary import inspect_data
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.storage.store import open_store

CHECKOUT = Path(__file__).parents[1]
# With these settings, the real pipeline takes seconds.
TINY = [
    "model.stem=8",
    "model.widths=[8, 8, 16, 32]",
    "pretrain.max_steps=4",
    "pretrain.batch=8",
    "train.max_steps=40",
    "train.min_steps=40",
    "train.batch=8",
    "train.unlabelled_batch=4",
    "train.learning_rate=0.003",
    "fusion.passes=1",
]
BROAD = "model.head=broad", "model.landmarks=32"


def options(*settings):
    return [part for setting in settings for part in ("--set", setting)]


TINY_OPTIONS = ["--recipe", "quick", *options(*TINY)]


def tone(hertz, seconds, rate=8_000, seed=0):
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).standard_normal(len(time))
    return (0.3 * np.sin(2 * np.pi * hertz * time) + 0.05 * noise).astype(np.float32)


def write_tone(path, hertz=440, seconds=5, rate=8_000):
    """The noise depends on the folder's and the file's names, so that no two files are equal."""
    path.parent.mkdir(parents=True, exist_ok=True)
    seed = zlib.crc32(f"{path.parent.name}/{path.name}".encode())
    soundfile.write(path, tone(hertz, seconds, rate, seed), rate)
    return path


def tone_folders(root, **counts):
    """Writes a folder for each class, with a different tone for each."""
    for number, (label, count) in enumerate(counts.items()):
        for index in range(count):
            write_tone(root / label / f"{index}.wav", 60 * 3**number)
    return root


def encoded(samples, rate, kind="WAV", subtype=None):
    stream = io.BytesIO()
    soundfile.write(
        stream, samples, rate, subtype or ("FLOAT" if kind == "WAV" else None), format=kind
    )
    return stream.getvalue()


def cut(content, **options):
    with open_audio(io.BytesIO(content)) as sound:
        return list(cut_windows(sound, **options))


def label_of(bundle, content):
    from hydrofleet.inference.predictor import Predictor

    return next(Predictor(bundle.folder).label(io.BytesIO(content)))["label"]


def stored(name, label="", *, clips=1, audio=None, **fields):
    """Returns a recording as ingest would have stored it, without any audio."""
    shard = (audio or f"audio-of-{name}", [5.0 * clip for clip in range(clips)])
    return StoredRecording(
        Recording(Path(f"{name}.wav"), label, **fields),
        IngestRecord(f"hash-of-{name}", [shard], "", None, [], False),
    )


def listing_of(data, *overrides):
    return list_recordings(data, load_recipe("default", overrides))


def summary_of(data, *overrides):
    return inspect_data(data, open_store(), load_recipe("default", overrides))


def remarks(summary, kind):
    """Maps the names of the `skipped` or the `flagged` files to the reasons."""
    return {Path(item["path"]).name: item["reason"] for item in summary[kind]}


def snapshot(folder):
    """Returns the contents of everything under `folder`, or None if it does not exist."""
    if not folder.exists():
        return None
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def command(*arguments):
    return [sys.executable, "-m", "hydrofleet_cli", *map(str, arguments)]


def environment(home):
    return os.environ | ({"HYDROFLEET_HOME": str(home)} if home else {})


def hydrofleet(*arguments, home=None, status=0):
    result = subprocess.run(
        command(*arguments), capture_output=True, text=True, env=environment(home)
    )
    assert result.returncode == status, result.stderr
    return result


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextmanager
def serving(*arguments, home):
    """Starts `hydrofleet serve`. Yields its address and its process."""
    serve = command("serve", "--port", "0", *arguments)
    with subprocess.Popen(
        serve, stderr=subprocess.PIPE, text=True, env=environment(home)
    ) as server:
        try:
            matches = (re.search(r"http://\S+:predict", line) for line in server.stderr)
            yield next(match.group() for match in matches if match), server
        finally:
            server.terminate()


def request_for(data, home, *overrides, sonar="", usvs=1, recipe=None):
    from hydrofleet.runs.request import Request

    return Request(
        data=str(data),
        sonar=str(sonar),
        recipe=recipe or "quick",
        overrides=[*([] if recipe else TINY), *overrides],
        usvs=usvs,
        home=str(home),
        bucket=os.environ.get("HYDROFLEET_STORE", ""),
    )


def run_steps(data, home, *overrides, **request):
    """Runs the pipeline's steps in this process. Returns the job and its outcome."""
    from hydrofleet.steps import evaluate, ingest, promote
    from hydrofleet.storage.formats import read_json
    from hydrofleet.studies.in_process import build_model

    job = ingest.ingest(request_for(data, home, *overrides, **request))
    _, bundle = build_model(job)
    outcome = promote.promote(job, bundle, evaluate.evaluate(job, bundle))
    return job, read_json(job.store.path(outcome))


def children(job):
    """Returns a job's child runs in MLflow, by name."""
    client = job.run.client
    experiment = client.get_run(job.run_id).info.experiment_id
    runs = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{job.run_id}'")
    return {run.info.run_name: run for run in runs}


def trained_fleet(root, *overrides):
    """Trains three simulated USVs in this process. Returns the job."""
    from hydrofleet.simulation.survey import Survey, simulate

    data = simulate(root / "data", Survey(vessels=4, labelled=1, images=0))
    return run_steps(data, root / "home", *overrides)[0]


def misleading_manifest(job, odd_one):
    """Writes a manifest that labels the training Tugs as Cargo, and adds `odd_one` as a Tug."""
    clips, paths = job.data.clips, job.load("recordings")["paths"]
    rows = ["path,label", f"{odd_one},Tug"]
    for recording, label, split in zip(clips.recording, clips.label, clips.split, strict=True):
        name = job.data.classes[label]
        rows.append(f"{paths[recording]},{'Cargo' if (name, split) == ('Tug', 'train') else name}")
    manifest = odd_one.with_suffix(".csv")
    manifest.write_text("\n".join(rows))
    return manifest
