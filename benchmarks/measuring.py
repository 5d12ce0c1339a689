"""What the speed benchmarks share."""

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


def own_peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1_024


def tree_mb(pid):
    """A process and all under it, with shared pages counted once."""
    import psutil

    try:
        root = psutil.Process(pid)
        return sum(own.memory_full_info().pss for own in (root, *root.children(True))) / 2**20
    except psutil.Error:  # one has just ended
        return 0


def measured(*command, home=WORK):
    """Seconds and peak megabytes, looked at four times a second."""
    variables, started, peak = os.environ | {"HYDROFLEET_HOME": str(home)}, time.perf_counter(), 0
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
    """A store whose latest version is that model, trained on ESC-10."""
    if not (home := WORK / model.replace(" ", "-")).joinpath("bundles").exists():
        measured(*HYDROFLEET, "run", DATA / "esc10/manifest.csv", *MODELS[model], home=home)
    return home


def real_audio(path, seconds, rate=32_000):
    """DeepShip's sample, repeated to that length, as 16-bit WAV."""
    import numpy as np
    import soundfile

    ships = np.concatenate(
        [soundfile.read(own)[0] for own in sorted(DATA.glob("deepship/*/*.wav"))]
    )
    ships = 0.9 * ships / np.abs(ships).max()
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as sound:
        for done in range(0, seconds * rate, len(ships)):
            sound.write(ships[: seconds * rate - done])
    return path
