"""The waveform store: each recording's clips, in shards named by their content."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from hydrofleet.audio import SIMULATED, Samples, UnusableAudio, Window, open_audio, windows
from hydrofleet.data.recording import Listing, Recording, Skipped
from hydrofleet.progress import cores, counted
from hydrofleet.store import FORMAT, Store, digest, read_json, write_json

SHARD_CLIPS = 64


@dataclass(frozen=True)
class Receipt:
    """What a recording came to: its shards, each with the seconds at which its clips start."""

    file_hash: str
    shards: list[tuple[str, list[float]]]
    simulated: bool

    @property
    def clips(self) -> int:
        return sum(len(starts) for _, starts in self.shards)


@dataclass(frozen=True)
class Stored:
    recording: Recording
    receipt: Receipt


def store_recordings(
    listing: Listing, store: Store, *, channel: int
) -> tuple[list[Stored], list[Skipped]]:
    """Cut every recording into shards, except those whose files are unchanged since last time."""

    def attempt(recording: Recording) -> Stored | Skipped:
        try:
            return Stored(recording, _receipt(recording, store, channel))
        except UnusableAudio as error:
            return Skipped(str(recording.path), str(error))

    # A row that a manifest repeats is still one recording.
    recordings = list(dict.fromkeys(listing.recordings))
    with ThreadPoolExecutor(cores()) as pool:
        results = list(counted(pool.map(attempt, recordings), len(recordings), "recordings read"))
    stored = [result for result in results if isinstance(result, Stored)]
    return stored, listing.skipped + [result for result in results if isinstance(result, Skipped)]


def read_shard(store: Store, shard: str) -> Samples:
    """A shard's clips, (clips, 110250), at their recorded level and without their DC offset."""
    tensors = load_file(store.path(_entry(shard)))
    clips: Samples = tensors["samples"] * tensors["step"]
    return clips


def _entry(shard: str) -> str:
    return f"clips/{shard}.safetensors"


def _receipt(recording: Recording, store: Store, channel: int) -> Receipt:
    if not os.path.isfile(recording.path):  # noqa: PTH113 (Path.is_file raises on long names)
        raise UnusableAudio("file not found")
    if not os.access(recording.path, os.R_OK):
        raise UnusableAudio("no permission to read it")
    path = recording.path.resolve()
    status = path.stat()
    # As in git: any write changes ctime, which no program can set back.
    state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    key = digest(FORMAT, str(path), state, recording.start, recording.end, channel)
    name = f"receipts/{key}.json"
    if store.has(name):
        receipt = Receipt(**read_json(store.path(name)))
        if all(store.has(_entry(shard)) for shard, _ in receipt.shards):
            return receipt
    with path.open("rb") as stream, open_audio(stream) as sound:
        cut = windows(sound, channel=channel, start=recording.start, end=recording.end)
        audible = (window for window in cut if not window.silent)
        shards = []
        while batch := list(islice(audible, SHARD_CLIPS)):
            shards.append((_write_shard(batch, store), [window.start for window in batch]))
        if not shards:
            raise UnusableAudio("silent")
        receipt = Receipt(_file_hash(path, state), shards, simulated=sound.comment == SIMULATED)
    with store.writing(name) as partial:
        write_json(partial, asdict(receipt))
    return receipt


@lru_cache(maxsize=1024)
def _file_hash(path: Path, _state: tuple[int, int, int]) -> str:
    """Cached, as a manifest may cut one long file into many recordings."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def _write_shard(batch: list[Window], store: Store) -> str:
    # Sixteen bits, scaled to each clip's own peak, keep the rounding below TriFusion's floor.
    samples = np.empty((len(batch), len(batch[0].samples)), np.int16)
    step = np.empty((len(batch), 1), np.float32)
    for index, window in enumerate(batch):
        centred = window.samples - np.float32(window.samples.mean(dtype=np.float64))
        step[index] = max(np.abs(centred).max() / 32_767, np.finfo(np.float32).tiny)
        samples[index] = np.rint(centred / step[index])
    # The level is no part of the name: the same sound at another gain is the same sound.
    shard = hashlib.sha256(samples.data).hexdigest()[:32]
    if not store.has(_entry(shard)):
        with store.writing(_entry(shard)) as partial:
            save_file({"samples": samples, "step": step}, partial, {"format": str(FORMAT)})
    return shard
