"""The baseline for prediction: librosa's features, and the same network in eager float32.

    python benchmarks/plain.py BUNDLE FILE

It is also a model for `mlflow models serve`.
"""

import io
import sys
from pathlib import Path

import librosa
import numpy as np
import torch

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.features import Features
from hydrofleet.features.profile import Profile
from measuring import reference


def log_mel(clip):
    power = librosa.feature.melspectrogram(y=clip, sr=RATE, window="hamming")
    return librosa.power_to_db(power)[None]


class Plain:
    def __init__(self, folder):
        bundle = Bundle.open(Path(folder))
        self.network, self.classes = bundle.networks()[0], bundle.metadata.classes
        self.maps = reference() if bundle.metadata.front_end.kind == "trifusion" else log_mel
        # librosa has no profile, so the baseline uses ours. Only a broad head reads it.
        self.profile = Profile() if self.network.broad else lambda clips: clips[:, :0]

    @torch.no_grad()
    def label(self, file):
        samples = librosa.load(file, sr=RATE)[0]
        clips = samples[: len(samples) // SAMPLES * SAMPLES].reshape(-1, SAMPLES)
        for batch in np.array_split(clips, 1 + len(clips) // 16):
            unit = (batch - batch.mean(1, keepdims=True)) / batch.std(1, keepdims=True)
            maps = torch.from_numpy(np.stack([self.maps(clip) for clip in unit]))
            logits = self.network(Features(maps, self.profile(torch.from_numpy(unit))))[1]
            yield from (self.classes[index] for index in logits.argmax(1))

    def predict(self, table, params=None):
        return list(self.label(io.BytesIO(table.iloc[0, 0])))


def _load_pyfunc(folder):
    return Plain(folder)


if __name__ == "__main__":
    print(*Plain(sys.argv[1]).label(sys.argv[2]), sep="\n")
