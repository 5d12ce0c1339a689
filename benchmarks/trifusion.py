"""Compares TriFusion with its definition on librosa, in values and in speed, on one core."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from hydrofleet.features import TriFusion
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from measuring import DATA, best_seconds, process_peak_mb, reference

SETS = {"DeepShip": "deepship/*/*.wav", "SanctSound": "sanctsound/*/*", "ESC-10": "esc10/*/1-*.ogg"}


def first_clip(path: Path) -> np.ndarray:
    with path.open("rb") as stream, open_audio(stream) as sound:
        return next(cut_windows(sound)).samples


def milliseconds(work: Callable[[], object], clips: int) -> float:
    """Returns the time for each clip, in the best of five runs."""
    return 1_000 * best_seconds(work, 5) / clips


def compare(name: str, clips: np.ndarray, define: Callable[[np.ndarray], np.ndarray]) -> None:
    trifusion, batch = TriFusion(), torch.from_numpy(clips)
    error = np.abs(trifusion(batch).numpy() - np.stack([define(clip) for clip in clips]))
    cqt, mfcc, fbank = np.quantile(error, 0.99, axis=(0, 2, 3))
    baseline = milliseconds(lambda: [define(clip) for clip in clips], len(clips))
    batched = milliseconds(lambda: trifusion(batch), len(clips))
    single = milliseconds(lambda: [trifusion(clip) for clip in batch.split(1)], len(clips))
    print(
        f"{name}, {len(clips)} clips\n"
        f"  ms a clip: definition {baseline:.1f}, "
        f"batched {batched:.2f} ({baseline / batched:.1f}x), "
        f"one at a time {single:.2f} ({baseline / single:.1f}x)\n"
        f"  error: CQT median {np.median(error[:, 0]):.3f} dB; "
        f"99% within: CQT {cqt:.2f} dB, MFCC {mfcc:.5f}, Fbank {fbank:.4f} dB"
    )


if __name__ == "__main__":
    definition = reference()
    for set_name, pattern in SETS.items():
        compare(set_name, np.stack([*map(first_clip, sorted(DATA.glob(pattern)))]), definition)
    print(f"Peak memory, of both: {process_peak_mb():.0f} MB")
