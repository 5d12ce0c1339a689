"""The waveform store: each recording's clips, in shards named by their content."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from hydrofleet.audio import Window, windows
from hydrofleet.clip import SAMPLES
from hydrofleet.data.bandwidth import bandwidth
from hydrofleet.data.recording import Recording
from hydrofleet.formats import FORMAT, digest, read_json, write_json
from hydrofleet.locations import version_of
from hydrofleet.progress import cores, counted
from hydrofleet.sound import Samples, Sound, UnreadableAudio, UnusableAudio, open_sound
from hydrofleet.store import Store

SHARD_CLIPS = 64
_HASHED_BYTES = 1 << 16


@dataclass(frozen=True)
class Receipt:
    """What a recording came to: its shards, each with the seconds at which its clips start."""

    file_hash: str
    shards: list[tuple[str, list[float]]]
    marks: str  # of all its windows, in hexadecimal
    bandwidth: float
    faults: list[str]
    simulated: bool

    @property
    def starts(self) -> list[float]:
        return [start for _, starts in self.shards for start in starts]

    @property
    def clips(self) -> int:
        return sum(len(starts) for _, starts in self.shards)


@dataclass(frozen=True)
class Stored:
    recording: Recording
    receipt: Receipt


def store_recordings(
    recordings: list[Recording], store: Store, *, channel: int
) -> tuple[list[Stored], dict[Recording, UnusableAudio]]:
    """Cut every recording into shards, except those whose files are unchanged since last time."""

    def attempt(recording: Recording) -> Receipt | UnusableAudio:
        try:
            return _receipt(recording, store, channel)
        except UnusableAudio as error:
            # Without its traceback, which would keep its audio in memory.
            return type(error)(str(error))

    # A row that a manifest repeats is still one recording.
    distinct = list(dict.fromkeys(recordings))
    with ThreadPoolExecutor(cores()) as pool:
        done = counted(pool.map(attempt, distinct), len(distinct), "recordings read")
        results = dict(zip(distinct, done, strict=True))
    stored = [Stored(own, result) for own, result in results.items() if isinstance(result, Receipt)]
    return stored, {
        own: result for own, result in results.items() if isinstance(result, UnusableAudio)
    }


def read_shard(store: Store, shard: str) -> Samples:
    """A shard's clips, (clips, 110250), at their recorded level and without their DC offset."""
    tensors = load_file(store.path(_entry(shard)))
    return tensors["samples"] * tensors["step"]


def read_clip(store: Store, shard: str, row: int) -> Samples:
    with safe_open(store.path(_entry(shard)), "np") as file:
        return file.get_slice("samples")[row] * file.get_slice("step")[row]


def _entry(shard: str) -> str:
    return f"clips/{shard}.safetensors"


def _receipt(recording: Recording, store: Store, channel: int) -> Receipt:
    if not (version := version_of(recording.path)):
        raise UnreadableAudio("file not found")
    name = f"receipts/{digest(FORMAT, version, recording.start, recording.end, channel)}.json"
    if store.has(name):
        receipt = Receipt(**read_json(store.path(name)))
        if all(store.has(_entry(shard)) for shard, _ in receipt.shards):
            return receipt
    try:
        stream = recording.path.open("rb")
    except OSError as error:
        raise UnreadableAudio(f"cannot be opened ({error.strerror})") from None
    with stream:
        file_hash = _file_hash(stream)
        with open_sound(stream) as sound:
            cut = windows(sound, channel=channel, start=recording.start, end=recording.end)
            receipt = _shard(cut, sound, file_hash, store)
    with store.writing(name) as partial:
        write_json(partial, asdict(receipt))
    return receipt


def _file_hash(stream: BinaryIO) -> str:
    """Of its size, start, middle and end, as a manifest may use one minute of a day-long file."""
    size = stream.seek(0, os.SEEK_END)
    content = hashlib.sha256(str(size).encode())
    for start in (0, size // 2, max(0, size - _HASHED_BYTES)):
        stream.seek(start)
        content.update(stream.read(_HASHED_BYTES))
    return content.hexdigest()[:32]


def _shard(cut: Iterator[Window], sound: Sound, file_hash: str, store: Store) -> Receipt:
    audible = (window for window in cut if not window.silent)
    shards, marks, widths = [], bytearray(), []
    for first in audible:
        widths.append(bandwidth(first.samples))
        shards.append(_write_shard(chain([first], islice(audible, SHARD_CLIPS - 1)), store, marks))
    if not shards:
        raise UnusableAudio("silent" if sound.file.channels == 1 else "silent in the channel read")
    width = min(sound.rate / 2, float(np.median(widths)))
    return Receipt(file_hash, shards, marks.hex(), width, sound.faults, sound.simulated)


def _write_shard(
    batch: Iterator[Window], store: Store, marks: bytearray
) -> tuple[str, list[float]]:
    # Sixteen bits, scaled to each clip's own peak, keep the rounding below TriFusion's floor.
    samples = np.empty((SHARD_CLIPS, SAMPLES), np.int16)
    step = np.empty((SHARD_CLIPS, 1), np.float32)
    starts = []
    for index, window in enumerate(batch):
        centred = window.samples - np.float32(window.samples.mean(dtype=np.float64))
        step[index] = max(np.abs(centred).max() / 32_767, np.finfo(np.float32).tiny)
        samples[index] = np.rint(centred / step[index])
        starts.append(window.start)
        marks += window.marks
    samples, step = samples[: len(starts)], step[: len(starts)]
    # The level is no part of the name: the same sound at another gain is the same sound.
    shard = hashlib.sha256(samples.data).hexdigest()[:32]
    if not store.has(_entry(shard)):
        with store.writing(_entry(shard)) as partial:
            save_file({"samples": samples, "step": step}, partial, {"format": str(FORMAT)})
    return shard, starts
