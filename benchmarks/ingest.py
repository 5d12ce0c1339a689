"""Times ingest and featurise on 32 kHz WAV, in one file and in many, against a librosa loop.

Each figure is for a new process, with the files in the page cache. Imports are inside the timed
functions so that start-up counts. The script needs about 5 GB of temporary space.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile

from measuring import process_peak_mb

RATE = 32_000


def write_audio(folder: Path, *, hours: int, minutes_a_file: int) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(60 * hours // minutes_a_file):
        with soundfile.SoundFile(folder / f"{number}.wav", "w", RATE, 1, "PCM_16") as sound:
            for _ in range(minutes_a_file):
                sound.write(rng.integers(-3_000, 3_000, 60 * RATE, np.int16))


def ingest_and_featurise(data: Path, home: Path) -> tuple[int, float]:
    """Returns the clips featurised and the peak memory in MB."""
    import torch

    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.data.dataset import build_dataset
    from hydrofleet.data.feature_cache import FeatureCache
    from hydrofleet.data.intake import import_recordings
    from hydrofleet.data.listing import list_recordings
    from hydrofleet.storage.store import Store

    recipe, store = load_recipe("default"), Store(home)
    intake = import_recordings(list_recordings(data, recipe), store, recipe)
    clips = build_dataset(intake.stored, intake.partition, usvs=1).clips
    computed = FeatureCache(store, clips, recipe.front_end).fill(
        np.arange(len(clips.row)), torch.device("cpu")
    )
    return computed, process_peak_mb()


def with_librosa(data: Path, home: Path) -> tuple[int, float]:
    """Computes only log-mel spectrograms, with no profile, no stored clips and no checks."""
    import librosa

    from plain import log_mel

    clips = 0
    for path in data.iterdir():
        waveforms = librosa.load(path)[0].reshape(-1, 110_250)
        np.save(
            home.with_name(path.stem), np.stack([log_mel(clip) for clip in waveforms]).astype("f2")
        )
        clips += len(waveforms)
    return clips, process_peak_mb()


def measure(hours: int, minutes_a_file: int, work=ingest_and_featurise) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, home = Path(scratch, "data"), Path(scratch, "home")
        write_audio(data, hours=hours, minutes_a_file=minutes_a_file)
        started = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            clips, peak = process.submit(work, data, home).result()
            seconds = time.perf_counter() - started
    print(
        f"{work.__name__}, {hours:2} h in {60 * hours // minutes_a_file:3} files: "
        f"{clips} clips in {seconds:.1f} s, "
        f"{5 * clips / seconds:,.0f} times real time, peak {peak:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    measure(1, 1, with_librosa)
    measure(10, 1, with_librosa)
    for length in (1, 10):
        measure(length, minutes_a_file=60 * length)
        measure(length, minutes_a_file=1)
