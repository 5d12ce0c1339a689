"""Timing, memory and test audio for the speed benchmarks."""

import os
import resource
import runpy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
DATA = Path(os.environ.get("HYDROFLEET_TEST_DATA", REPOSITORY.parent / "shared/data"))
WORK = Path(os.environ.get("HYDROFLEET_BENCH", REPOSITORY / ".bench"))
HYDROFLEET = sys.executable, "-m", "hydrofleet_cli"
MODELS = {
    "default": [],
    "default on TriFusion": ["--set", "front_end.kind=trifusion"],
    "quick": ["--recipe", "quick"],
}

sys.stdout.reconfigure(line_buffering=True)


def reference():
    """Loads the definition of TriFusion on librosa, which lies beside the test data."""
    if not (path := DATA.parent / "trifusion_reference.py").is_file():
        raise SystemExit(f"No {path}. See HYDROFLEET_TEST_DATA in docs/how-to/contribute.md.")
    return runpy.run_path(str(path))["trifusion"]


def best_seconds(work, tries):
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def process_peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1_024


def tree_mb(pid):
    """The memory of a process and its descendants, with shared pages counted once."""
    import psutil  # A bare GPU host lacks this library, and soundfile.

    try:
        root = psutil.Process(pid)
        processes = root, *root.children(recursive=True)
        return sum(process.memory_full_info().pss for process in processes) / 2**20
    except psutil.Error:  # One of the processes has just ended.
        return 0


def measured(*command, home=WORK):
    """Runs a command. Returns its seconds and its peak MB, sampled four times a second."""
    variables = os.environ | {"HYDROFLEET_HOME": str(home)}
    started, peak = time.perf_counter(), 0
    WORK.mkdir(exist_ok=True)
    with (
        (WORK / "last.log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=variables) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        ended = pool.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([ended], 0.25).done:
            peak = max(peak, tree_mb(process.pid))
    if process.returncode:
        raise SystemExit((WORK / "last.log").read_text()[-2_000:])
    return ended.result()[1] - started, peak


def home_of(model):
    """Returns a store whose latest version is one of `MODELS`, trained on ESC-10."""
    if not (home := WORK / model.replace(" ", "-")).joinpath("bundles").exists():
        measured(*HYDROFLEET, "run", DATA / "esc10/manifest.csv", *MODELS[model], home=home)
    return home


def real_audio(path, seconds, rate=32_000):
    """Writes DeepShip's sample recordings, repeated to fill `seconds`, as 16-bit WAV."""
    import numpy as np
    import soundfile

    files = sorted(DATA.glob("deepship/*/*.wav"))
    ships = np.concatenate([soundfile.read(file)[0] for file in files])
    ships = 0.9 * ships / np.abs(ships).max()
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as sound:
        for done in range(0, seconds * rate, len(ships)):
            sound.write(ships[: seconds * rate - done])
    return path
