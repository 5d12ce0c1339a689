"""Ingest plus featurise on 32 kHz WAV: speed and peak memory, in one file and in many.

Each figure is for a new process, start-up included, with the files in the page cache. It needs
about 5 GB of temporary space.
"""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

RATE = 32_000


def write_audio(folder: Path, *, hours: int, minutes_a_file: int) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(60 * hours // minutes_a_file):
        with soundfile.SoundFile(folder / f"{number}.wav", "w", RATE, 1, "PCM_16") as sound:
            for _ in range(minutes_a_file):
                sound.write(rng.integers(-3_000, 3_000, 60 * RATE, np.int16))


def take_in_and_featurise(data: Path, home: Path) -> tuple[int, float]:
    """Returns the clips featurised and the peak memory in MB."""
    import torch

    from hydrofleet.data.dataset import build_dataset
    from hydrofleet.data.feature_cache import FeatureCache
    from hydrofleet.data.intake import take_in
    from hydrofleet.data.layouts import list_recordings
    from hydrofleet.recipe import load_recipe
    from hydrofleet.store import Store

    recipe, store = load_recipe("default"), Store(home)
    intake = take_in(list_recordings(data, recipe), store, recipe)
    clips = build_dataset(intake.stored, intake.split, usvs=1).clips
    computed = FeatureCache(store, clips, recipe.front_end).fill(
        np.arange(len(clips.row)), torch.device("cpu")
    )
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return computed, int(peak[1]) / 1_024


def measure(hours: int, minutes_a_file: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, home = Path(scratch, "data"), Path(scratch, "home")
        write_audio(data, hours=hours, minutes_a_file=minutes_a_file)
        started = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            clips, peak = process.submit(take_in_and_featurise, data, home).result()
            seconds = time.perf_counter() - started
    print(
        f"{hours:2} h in {60 * hours // minutes_a_file:3} files: {clips} clips in {seconds:.1f} s, "
        f"{5 * clips / seconds:,.0f} times real time, peak {peak:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    for length in (1, 10):
        measure(length, minutes_a_file=60 * length)
        measure(length, minutes_a_file=1)
