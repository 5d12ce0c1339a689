"""The waveform store: each recording's clips, in shards named by their content."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from hydrofleet.config.clip import SECONDS
from hydrofleet.config.modality import AUDIO, IMAGES, Modality
from hydrofleet.config.settings import FrontEnd, Recipe
from hydrofleet.data.image_shards import store_image
from hydrofleet.data.recording import Recording, shard_entry
from hydrofleet.data.traits import ClipTraits, Traits
from hydrofleet.errors import UnreadableFile, UnusableFile
from hydrofleet.media.audio_file import AudioFile, Samples, open_audio
from hydrofleet.media.windowing import Window, cut_windows, quantised
from hydrofleet.storage.arrays import read_arrays, read_row, write_arrays
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest, read_json, write_json
from hydrofleet.storage.locations import version_of
from hydrofleet.storage.store import Store
from hydrofleet.util.parallel import usable_cores
from hydrofleet.util.progress import with_progress

SHARD_CLIPS = 64
_HASHED_BYTES = 1 << 16


@dataclass(frozen=True)
class IngestRecord:
    """What a recording came to: its shards, each with the seconds at which its clips start."""

    file_hash: str
    shards: list[tuple[str, list[float]]]
    fingerprints: str  # of all its windows, in hexadecimal
    traits: Traits | None  # images have none
    faults: list[str]
    simulated: bool
    segments: list[list[Any]] = field(default_factory=list)  # where its header gives times

    @property
    def starts(self) -> list[float]:
        return [start for _, starts in self.shards for start in starts]

    @property
    def clips(self) -> int:
        return sum(len(starts) for _, starts in self.shards)


@dataclass(frozen=True)
class StoredRecording:
    recording: Recording
    record: IngestRecord
    duplicates: tuple[str, ...] = ()  # the hashes of the files that hold this recording


def store_recordings(
    recordings: list[Recording], store: Store, recipe: Recipe
) -> tuple[list[StoredRecording], dict[Recording, UnusableFile]]:
    """Cut every recording into shards, except those whose files are unchanged since last time."""

    def attempt(recording: Recording) -> IngestRecord | UnusableFile:
        try:
            return _receipt(recording, store, recipe)
        except UnusableFile as error:
            # Without its traceback, which would keep its audio in memory.
            return type(error)(str(error))

    # A row that a manifest repeats is still one recording.
    distinct = list(dict.fromkeys(recordings))
    with ThreadPoolExecutor(usable_cores()) as pool:
        done = with_progress(pool.map(attempt, distinct), len(distinct), "recordings read")
        results = dict(zip(distinct, done, strict=True))
    stored = [
        StoredRecording(own, result)
        for own, result in results.items()
        if isinstance(result, IngestRecord)
    ]
    return stored, {
        own: result for own, result in results.items() if isinstance(result, UnusableFile)
    }


def write_shard(store: Store, clips: Iterable[Samples], name: str = "") -> str:
    counts, steps = zip(*map(quantised, clips), strict=True)
    samples, step = np.stack(counts), np.array(steps)[:, None]
    # The level is no part of the name: the same sound at another gain is the same sound.
    shard = name or hashlib.sha256(samples.data).hexdigest()[:32]
    if not store.has(shard_entry(shard)):
        with store.writing(shard_entry(shard)) as partial:
            write_arrays(partial, {"samples": samples, "step": step}, by_row=True)
    return shard


def read_shard(store: Store, shard: str) -> Samples:
    """A shard's clips, (clips, 110250), at their recorded level and without their DC offset."""
    tensors = read_arrays(store.path(shard_entry(shard)))
    return tensors["samples"] * tensors["step"]


def read_clip(store: Store, shard: str, row: int) -> Samples:
    clip = read_row(store.path(shard_entry(shard)), ["samples", "step"], row)
    return clip["samples"] * clip["step"]


def _receipt(recording: Recording, store: Store, recipe: Recipe) -> IngestRecord:
    if not (version := version_of(recording.path)):
        raise UnreadableFile("file not found")
    front_end, channel = recipe.front_end, recording.channel or recipe.data.channel
    reading = front_end.size, channel
    code = code_hash("data.shards", libraries=("soundfile", "soxr", "pillow"))
    name = f"receipts/{digest(code, version, recording.start, recording.end, reading)}.json"
    if store.has(name):
        kept = read_json(store.path(name))
        kept["traits"] = kept["traits"] and Traits(**kept["traits"])
        receipt = IngestRecord(**kept)
        if all(store.has(shard_entry(shard)) for shard, _ in receipt.shards):
            return receipt
    try:
        stream = recording.path.open("rb")
    except OSError as error:
        raise UnreadableFile(f"cannot be opened ({error.strerror})") from None
    with stream:
        receipt = _STORE[front_end.modality](
            stream, replace(recording, channel=channel), store, front_end
        )
    with store.writing(name) as partial:
        write_json(partial, asdict(receipt))
    return receipt


def _store_audio(stream: BinaryIO, recording: Recording, store: Store, _: FrontEnd) -> IngestRecord:
    file_hash, channel = _file_hash(stream), recording.channel or 1
    with open_audio(stream) as sound:
        cut = cut_windows(sound, channel=channel, start=recording.start, end=recording.end)
        return _shard(cut, sound, file_hash, store)


def _store_image(stream: BinaryIO, _: Recording, store: Store, front_end: FrontEnd) -> IngestRecord:
    file_hash = _file_hash(stream)
    shard, mark = store_image(stream, front_end.size[0], store)
    return IngestRecord(file_hash, [(shard, [0.0])], mark.hex(), None, [], simulated=False)


_STORE: dict[Modality, Callable[[BinaryIO, Recording, Store, FrontEnd], IngestRecord]] = {
    AUDIO: _store_audio,
    IMAGES: _store_image,
}


def _file_hash(stream: BinaryIO) -> str:
    """Of its size, start, middle and end, as a manifest may use one minute of a day-long file."""
    size = stream.seek(0, os.SEEK_END)
    content = hashlib.sha256(str(size).encode())
    for start in (0, size // 2, max(0, size - _HASHED_BYTES)):
        stream.seek(start)
        content.update(stream.read(_HASHED_BYTES))
    return content.hexdigest()[:32]


def _shard(cut: Iterator[Window], sound: AudioFile, file_hash: str, store: Store) -> IngestRecord:
    audible = (window for window in cut if not window.silent)
    shards, marks, sampled, seconds = [], bytearray(), [], 0.0
    for first in audible:
        sampled.append(ClipTraits.measure(first.samples, sound))
        seconds += first.end - first.start  # under a clip's length, if it was looped
        shards.append(_write_shard(chain([first], islice(audible, SHARD_CLIPS - 1)), store, marks))
    if not shards:
        raise UnusableFile("silent" if sound.file.channels == 1 else "silent in the channel read")
    seconds += SECONDS * sum(len(starts) - 1 for _, starts in shards)
    traits = Traits.of(sound, sampled, seconds)
    timed = [list(segment) for segment in sound.segments if segment.origin is not None]
    return IngestRecord(
        file_hash, shards, marks.hex(), traits, sound.faults, sound.simulated, timed
    )


def _write_shard(
    batch: Iterator[Window], store: Store, marks: bytearray
) -> tuple[str, list[float]]:
    starts = []

    def noted(window: Window) -> Samples:
        starts.append(window.start)
        marks.extend(window.fingerprints)
        return window.samples

    return write_shard(store, map(noted, batch)), starts
