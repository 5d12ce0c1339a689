"""Simulating what each USV would have recorded, for data that a single hydrophone recorded."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import soxr

from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.config.settings import Recipe
from hydrofleet.data.dataset import EVERY_USV, Clips, Dataset
from hydrofleet.data.recording import shard_entry
from hydrofleet.data.shards import read_shard, write_shard
from hydrofleet.errors import UserError
from hydrofleet.simulation import signals
from hydrofleet.simulation.passages import simulate_channel
from hydrofleet.simulation.sea import draw_sea
from hydrofleet.simulation.usv import draw_usv
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest
from hydrofleet.storage.store import Store
from hydrofleet.util.parallel import usable_cores
from hydrofleet.util.progress import with_progress


def through_channels(dataset: Dataset, store: Store, recipe: Recipe) -> Dataset:
    """Repeat each clip once for each USV's channel. Its label, group and split stay the same."""
    clips, usvs = dataset.clips, range(len(dataset.usvs))
    recipe.front_end.modality.require_audio("fleet.channels")
    if (clips.usv != EVERY_USV).any():
        raise UserError(
            "fleet.channels is for audio that names no USV, and the data names its USVs. Unset it."
        )
    pairs = list(product(dict.fromkeys(clips.shard.tolist()), usvs))
    with ThreadPoolExecutor(usable_cores()) as pool:
        names = pool.map(lambda pair: _simulate_shard(store, recipe.seed, *pair), pairs)
        names = with_progress(names, len(pairs), "channels simulated")
        shards = dict(zip(pairs, names, strict=True))
    columns = {name: column.repeat(len(usvs)) for name, column in vars(clips).items()}
    columns["usv"] = np.tile(usvs, len(clips.usv))
    columns["shard"] = np.array([shards[pair] for pair in product(clips.shard.tolist(), usvs)])
    return replace(dataset, clips=Clips(**columns), channels=True)


def _simulate_shard(store: Store, seed: int, shard: str, usv: int) -> str:
    name = digest("channel", code_hash("data.channels"), shard, usv, seed)
    if not store.has(shard_entry(name)):
        source = soxr.resample(read_shard(store, shard).ravel(), RATE, signals.RATE)
        # All USVs share a shard's sea, and a USV keeps its traits in every shard.
        sea = draw_sea(np.random.default_rng([seed, int(shard, 16)]))
        receiver = draw_usv("", np.random.default_rng([seed, usv]))
        audio = simulate_channel(source, receiver, sea, np.random.default_rng(int(name, 16)))
        clips = soxr.resample(audio.astype(np.float32), signals.RATE, RATE).reshape(-1, SAMPLES)
        write_shard(store, clips, name)
    return name
