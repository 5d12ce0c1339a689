"""A simulated channel for each USV, over recordings that only one hydrophone made."""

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
    """Each clip as every USV would hear it. Its label, group and side stay."""
    clips, usvs = dataset.clips, range(len(dataset.usvs))
    recipe.front_end.modality.require_audio("fleet.channels")
    if (clips.usv != EVERY_USV).any():
        raise UserError(
            "fleet.channels is for audio that names no USV, and the data names its own USVs."
        )
    wanted = list(product(dict.fromkeys(clips.shard.tolist()), usvs))
    with ThreadPoolExecutor(usable_cores()) as pool:
        made = pool.map(lambda own: _heard(store, recipe.seed, *own), wanted)
        shards = dict(
            zip(wanted, with_progress(made, len(wanted), "channels simulated"), strict=True)
        )
    columns = {name: own.repeat(len(usvs)) for name, own in vars(clips).items()}
    columns["usv"] = np.tile(usvs, len(clips.usv))
    columns["shard"] = np.array([shards[own] for own in product(clips.shard.tolist(), usvs)])
    return replace(dataset, clips=Clips(**columns), channels=True)


def _heard(store: Store, seed: int, shard: str, usv: int) -> str:
    name = digest("channel", code_hash("data.channels"), shard, usv, seed)
    if not store.has(shard_entry(name)):
        source = soxr.resample(read_shard(store, shard).ravel(), RATE, signals.RATE)
        # The sea is the same for all, and a USV is the same for every recording.
        sea = draw_sea(np.random.default_rng([seed, int(shard, 16)]))
        listener = draw_usv("", np.random.default_rng([seed, usv]))
        heard = simulate_channel(source, listener, sea, np.random.default_rng(int(name, 16)))
        clips = soxr.resample(heard.astype(np.float32), signals.RATE, RATE).reshape(-1, SAMPLES)
        write_shard(store, clips, name)
    return name
