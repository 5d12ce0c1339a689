"""The feature cache: one file for each shard, set of front-end settings and added noise."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from hydrofleet.config.clip import BANDS, FRAMES
from hydrofleet.config.modality import AUDIO, IMAGES
from hydrofleet.config.settings import FrontEnd
from hydrofleet.data.dataset import Clips, Indices
from hydrofleet.data.image_shards import read_image
from hydrofleet.data.shards import SHARD_CLIPS, read_clip, read_shard
from hydrofleet.features import Extractor, Features, profile
from hydrofleet.features.front_end import Maps
from hydrofleet.features.noise import AddedNoise
from hydrofleet.storage.arrays import read_row, write_arrays
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest
from hydrofleet.storage.store import Store
from hydrofleet.util.progress import with_progress

_IMAGE_CACHE_BYTES = 1 << 29


class FeatureCache:
    """The features of a data set's clips, read from disk as they are needed."""

    def __init__(
        self, store: Store, clips: Clips, front_end: FrontEnd, noise: AddedNoise | None = None
    ) -> None:
        self.store, self.clips, self.front_end, self.noise = store, clips, front_end, noise
        noise_key = noise and (noise.name, noise.snr)
        code = code_hash("data.feature_cache", libraries=("librosa", "pywavelets"))
        self.name = f"features/{digest(code, front_end.model_dump(), noise_key)}"

    def fill(self, clips: Indices, device: torch.device) -> int:
        """Featurise the uncached shards of `clips`, and return how many clips were featurised."""
        shards = dict.fromkeys(self.clips.shard[clips].tolist())
        missing = [shard for shard in shards if not self.store.has(self._entry(shard))]
        if not missing:
            return 0
        extractor = Extractor(self.front_end).to(device)
        computed = 0
        for batch in self._shard_batches(missing):
            with torch.inference_mode():
                maps, profiles = extractor(torch.cat(list(batch.values())).to(device)).as_cached()
            maps, profiles, first = maps.cpu(), profiles.cpu(), 0
            for shard, samples in batch.items():
                rows = slice(first, first + len(samples))
                arrays = {"maps": maps[rows].numpy(), "profile": profiles[rows].numpy()}
                with self.store.writing(self._entry(shard)) as partial:
                    write_arrays(partial, arrays, by_row=True)
                first = rows.stop
            computed += len(maps)
        return computed

    def __getitem__(self, clips: Indices) -> Features:
        maps = torch.empty(len(clips), self.front_end.channels, BANDS, FRAMES, dtype=torch.float16)
        profiles = torch.empty(len(clips), profile.WIDTH)
        self._read(clips, maps=maps, profile=profiles)
        return Features(maps, profiles)

    def samples(self, shard: str) -> Tensor:
        """A shard's clips as they are featurised, with any noise."""
        clips = torch.from_numpy(read_shard(self.store, shard))
        if not self.noise:
            return clips
        seed = int(digest(self.noise.name, shard)[:8], 16)
        return self.noise(clips, torch.Generator().manual_seed(seed))

    def source(self, clip: int) -> NDArray[Any]:
        """The samples or the pixels that a clip's features are made from."""
        return self.samples(self.clips.shard[clip])[int(self.clips.row[clip])].numpy()

    def preview(self, clip: int) -> NDArray[Any]:
        """An image of a clip for display: (height, width), or (height, width, 3) in colour."""
        samples = read_clip(self.store, self.clips.shard[clip], int(self.clips.row[clip]))
        mel = Maps(FrontEnd(kind="log-mel"))(torch.from_numpy(samples[None]))
        return np.flipud(mel[0, 0].numpy())

    def profiles(self, clips: Indices) -> Tensor:
        profiles = torch.empty(len(clips), profile.WIDTH)
        self._read(clips, profile=profiles)
        return profiles

    def batches(self, clips: Indices, size: int = 32) -> Iterator[Features]:
        return (self[clips[start : start + size]] for start in range(0, len(clips), size))

    def _read(self, clips: Indices, **into: Tensor) -> None:
        for place, clip in enumerate(clips):
            path = self.store.path(self._entry(self.clips.shard[clip]))
            for name, row in read_row(path, list(into), int(self.clips.row[clip])).items():
                into[name].numpy()[place] = row

    def _entry(self, shard: str) -> str:
        return f"{self.name}/{shard}.safetensors"

    def _shard_batches(self, shards: list[str]) -> Iterator[dict[str, Tensor]]:
        """Batch the shards, as short recordings' small shards would leave a GPU mostly idle."""
        batch = {}
        for shard in with_progress(shards, len(shards), "shards featurised"):
            batch[shard] = self.samples(shard)
            if sum(map(len, batch.values())) >= SHARD_CLIPS or shard == shards[-1]:
                yield batch
                batch = {}


class ImageCache(FeatureCache):
    """An image's pixels are its features, with no profile. Recently read images stay in memory."""

    def __init__(
        self, store: Store, clips: Clips, front_end: FrontEnd, noise: AddedNoise | None = None
    ) -> None:
        super().__init__(store, clips, front_end)
        capacity = _IMAGE_CACHE_BYTES // (front_end.channels * math.prod(front_end.size))
        self._pixels = lru_cache(capacity)(lambda clip: read_image(store, clips.shard[clip]))

    def fill(self, clips: Indices, device: torch.device) -> int:
        return 0

    def __getitem__(self, clips: Indices) -> Features:
        pixels = np.stack([self._pixels(clip) for clip in clips.tolist()])
        images = torch.from_numpy(pixels)
        if images.shape[2:] != self.front_end.size:  # for a champion that reads another size
            images = interpolate(images, self.front_end.size, mode="bilinear", antialias=True)
        return Features(images, self.profiles(clips))

    def profiles(self, clips: Indices) -> Tensor:
        return torch.empty(len(clips), 0)

    def source(self, clip: int) -> NDArray[Any]:
        return self._pixels(clip)

    def preview(self, clip: int) -> NDArray[Any]:
        return self._pixels(clip).transpose(1, 2, 0).copy()


def open_features(
    store: Store, clips: Clips, front_end: FrontEnd, noise: AddedNoise | None = None
) -> FeatureCache:
    caches = {AUDIO: FeatureCache, IMAGES: ImageCache}
    return caches[front_end.modality](store, clips, front_end, noise)
