"""Finding a recording that is in two files, as when a WAV is kept beside its FLAC.

Files with similar names are the candidates, and a comparison of their audio decides.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.config.modality import AUDIO
from hydrofleet.data.recording import Remark
from hydrofleet.errors import UnusableFile
from hydrofleet.media.audio_file import LOSSY, open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.storage.locations import Location
from hydrofleet.timestamps.file_names import read_timestamp
from hydrofleet.util.names import normalise_name
from hydrofleet.util.parallel import ordered_map

_FORMAT_WORD = re.compile(
    rf"(?<![a-z])({'|'.join(suffix[1:] for suffix in AUDIO.suffixes)})s?(?![a-z])"
)
_COPY_ENDING = re.compile(r"(( -)? copy( \d+)?| ?\(\d+\))+$")
_LOW_HZ, _HIGH_HZ = 100, 3_000  # every codec keeps this band
_SAME_WAVEFORM, _SAME_PHASES = 0.9, 0.7
_MAX_SILENT_WINDOWS = 12


@dataclass(frozen=True)
class _Opening:
    path: Location
    spectrum: NDArray[np.complex64]  # of the file's first audible window, from _LOW_HZ up
    quality: tuple[float, ...]  # the copy with the highest is used


def find_duplicates(paths: Iterable[Location]) -> dict[Location, Location]:
    """For each duplicate, the file to use in its place."""
    namesakes: defaultdict[tuple[str, str], list[Location]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        if path.suffix.lower() in AUDIO.suffixes:
            namesakes[_name_key(path)].append(path)
    # Several USVs may give their files the same names, each USV in a separate folder.
    candidates = (
        files
        for files in namesakes.values()
        if len({path.suffix for path in files}) > 1
        or len({path.parent for path in files}) < len(files)
    )
    return dict(pair for pairs in ordered_map(_compare, candidates) for pair in pairs.items())


def duplicate_remark(duplicate: Location, original: Location) -> Remark:
    return Remark(str(duplicate), f"the same recording as {original}")


def _name_key(path: Location) -> tuple[str, str]:
    """A key for files that may be copies. Names without a time match only within a folder."""
    if read_timestamp(path.stem):
        return "", _COPY_ENDING.sub("", normalise_name(path.stem))
    return _FORMAT_WORD.sub("", str(path.parent).lower()).rstrip("/"), normalise_name(path.stem)


def _compare(paths: list[Location]) -> dict[Location, Location]:
    openings = filter(None, map(_read_opening, paths))
    originals: list[_Opening] = []
    duplicates = {}
    for opening in sorted(openings, key=lambda opening: opening.quality, reverse=True):
        if match := next((other for other in originals if _is_copy(opening, other)), None):
            duplicates[opening.path] = match.path
        else:
            originals.append(opening)
    return duplicates


def _read_opening(path: Location) -> _Opening | None:
    """Returns None for an unusable file, which the next reader reports."""
    try:
        with path.open("rb") as stream, open_audio(stream) as sound:
            quality = (
                round(sound.seconds),
                sound.segments[0].origin is not None,
                sound.file.channels,
                sound.file.format not in LOSSY,
                sound.rate,
                sound.file.format != "FLAC",  # its header does not show a file cut short
                -len(path.stem),
            )
            windows = islice(cut_windows(sound), _MAX_SILENT_WINDOWS)
            window = next((window for window in windows if not window.silent), None)
    except (UnusableFile, OSError):
        return None
    if not window:
        return None
    # Drop the looped part of a short window, as looping leaves most frequencies empty.
    samples = window.samples[: round((window.end - window.start) * RATE)]
    spectrum = np.fft.rfft(samples * np.hanning(len(samples)), SAMPLES)
    low, high = (round(hz * SAMPLES / RATE) for hz in (_LOW_HZ, min(_HIGH_HZ, 0.4 * sound.rate)))
    return _Opening(path, spectrum[low:high].astype(np.complex64), quality)


def _is_copy(first: _Opening, second: _Opening) -> bool:
    """Two recordings of one ship share its tonal lines. Only copies also share the noise."""
    bins = min(len(first.spectrum), len(second.spectrum))
    cross = first.spectrum[:bins] * second.spectrum[:bins].conj()
    energy = float(np.linalg.norm(first.spectrum[:bins]) * np.linalg.norm(second.spectrum[:bins]))
    return (
        _peak(cross) > _SAME_WAVEFORM * energy
        and _peak(np.exp(1j * np.angle(cross))) > _SAME_PHASES * bins
    )


def _peak(cross: NDArray[np.complex64]) -> float:
    """The correlation at the best lag, as a codec may delay the audio."""
    return float(np.abs(np.fft.fft(cross, 8 * len(cross))).max())
