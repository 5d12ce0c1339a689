"""The waveform store: each recording's clips, in shards named by their content."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from hydrofleet.config.clip import SECONDS
from hydrofleet.config.modality import IMAGES
from hydrofleet.config.settings import Recipe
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
    """The result of ingesting one recording, which the store caches under receipts/."""

    file_hash: str
    shards: list[tuple[str, list[float]]]  # each with the seconds at which its clips start
    fingerprints: str  # of all its windows, in hexadecimal
    traits: Traits | None  # None for an image
    faults: list[str] = field(default_factory=list)
    simulated: bool = False
    segments: list[list[Any]] = field(default_factory=list)  # each as [start, origin], of an XWAV

    @property
    def starts(self) -> list[float]:
        return [start for _, starts in self.shards for start in starts]

    @property
    def places(self) -> list[tuple[str, int, float]]:
        """Each clip's shard, its row in that shard, and its start."""
        return [(shard, *clip) for shard, starts in self.shards for clip in enumerate(starts)]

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
            return _ingest(recording, store, recipe)
        except UnusableFile as error:
            # Drop the traceback, which would keep the audio in memory.
            return type(error)(str(error))

    # A row that a manifest repeats is still one recording.
    distinct = list(dict.fromkeys(recordings))
    stored, failed = [], {}
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = with_progress(pool.map(attempt, distinct), len(distinct), "recordings read")
        for recording, result in zip(distinct, results, strict=True):
            if isinstance(result, IngestRecord):
                stored.append(StoredRecording(recording, result))
            else:
                failed[recording] = result
    return stored, failed


def write_shard(store: Store, clips: Iterable[Samples], name: str = "") -> str:
    counts, steps = zip(*map(quantised, clips), strict=True)
    samples, step = np.stack(counts), np.array(steps)[:, None]
    # The name leaves out the level, so that the same sound at another gain is the same shard.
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


def _ingest(recording: Recording, store: Store, recipe: Recipe) -> IngestRecord:
    if not (version := version_of(recording.path)):
        raise UnreadableFile("file not found")
    front_end, channel = recipe.front_end, recording.channel or recipe.data.channel
    settings = front_end.size, channel
    code = code_hash("data.shards", libraries=("soundfile", "soxr", "pillow"))
    name = f"receipts/{digest(code, version, recording.start, recording.end, settings)}.json"
    if store.has(name):
        cached = read_json(store.path(name))
        cached["traits"] = cached["traits"] and Traits(**cached["traits"])
        record = IngestRecord(**cached)
        if all(store.has(shard_entry(shard)) for shard, _ in record.shards):
            return record
    try:
        stream = recording.path.open("rb")
    except OSError as error:
        raise UnreadableFile(f"cannot be opened ({error.strerror})") from None
    with stream:
        file_hash = _file_hash(stream)
        if front_end.modality is IMAGES:
            shard, fingerprint = store_image(stream, front_end.size[0], store)
            record = IngestRecord(file_hash, [(shard, [0.0])], fingerprint.hex(), None)
        else:
            with open_audio(stream) as sound:
                windows = cut_windows(
                    sound, channel=channel or 1, start=recording.start, end=recording.end
                )
                record = _store_audio(windows, sound, file_hash, store)
    with store.writing(name) as partial:
        write_json(partial, asdict(record))
    return record


def _file_hash(stream: BinaryIO) -> str:
    """Hash only the size, start, middle and end, as a manifest may use a minute of a long file."""
    size = stream.seek(0, os.SEEK_END)
    content = hashlib.sha256(str(size).encode())
    for start in (0, size // 2, max(0, size - _HASHED_BYTES)):
        stream.seek(start)
        content.update(stream.read(_HASHED_BYTES))
    return content.hexdigest()[:32]


def _store_audio(
    windows: Iterator[Window], sound: AudioFile, file_hash: str, store: Store
) -> IngestRecord:
    audible = (window for window in windows if not window.silent)
    shards: list[tuple[str, list[float]]] = []
    fingerprints, measured, seconds = bytearray(), [], 0.0

    def note_window(window: Window) -> Samples:
        starts.append(window.start)
        fingerprints.extend(window.fingerprints)
        return window.samples

    for first in audible:
        measured.append(ClipTraits.measure(first.samples, sound))
        seconds += first.end - first.start  # a looped window is shorter than a clip
        starts: list[float] = []
        batch = chain([first], islice(audible, SHARD_CLIPS - 1))
        shards.append((write_shard(store, map(note_window, batch)), starts))
    if not shards:
        raise UnusableFile("silent" if sound.file.channels == 1 else "silent in the channel read")
    seconds += SECONDS * sum(len(starts) - 1 for _, starts in shards)
    traits = Traits.of(sound, measured, seconds)
    cycles = [list(cycle) for cycle in sound.segments if cycle.origin is not None]
    return IngestRecord(
        file_hash, shards, fingerprints.hex(), traits, sound.faults, sound.simulated, cycles
    )
