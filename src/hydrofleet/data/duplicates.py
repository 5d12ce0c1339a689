"""Finding a recording that is there twice, as when a WAV is kept beside its FLAC.

Names say which files to compare, and their sound decides.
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
_LOW_HZ, _HIGH_HZ = 100, 3_000  # which every codec keeps
_SAME_WAVEFORM, _SAME_PHASES = 0.9, 0.7
_MOST_SILENT_WINDOWS = 12


@dataclass(frozen=True)
class _Opening:
    path: Location
    spectrum: NDArray[np.complex64]  # of its first audible window, from _LOW_HZ up
    merit: tuple[float, ...]


def find_duplicates(paths: Iterable[Location]) -> dict[Location, Location]:
    """For each duplicate, the file to use in its place."""
    namesakes: defaultdict[tuple[str, str], list[Location]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        if path.suffix.lower() in AUDIO.suffixes:
            namesakes[_name(path)].append(path)
    # Several USVs may give their files equal names, each in a folder of its own.
    suspects = (
        files
        for files in namesakes.values()
        if len({path.suffix for path in files}) > 1 or len({p.parent for p in files}) < len(files)
    )
    return {copy: best for found in ordered_map(_compare, suspects) for copy, best in found.items()}


def duplicate_remark(duplicate: Location, original: Location) -> Remark:
    return Remark(str(duplicate), f"the same recording as {original}")


def _name(path: Location) -> tuple[str, str]:
    """Equal for files that may be one recording. A name without a time holds only in its folder."""
    if read_timestamp(path.stem):
        return "", _COPY_ENDING.sub("", normalise_name(path.stem))
    return _FORMAT_WORD.sub("", str(path.parent).lower()).rstrip("/"), normalise_name(path.stem)


def _compare(paths: list[Location]) -> dict[Location, Location]:
    openings = filter(None, map(_opening, paths))
    originals: list[_Opening] = []
    duplicates = {}
    for opening in sorted(openings, key=lambda opening: opening.merit, reverse=True):
        if same := next((other for other in originals if _same(opening, other)), None):
            duplicates[opening.path] = same.path
        else:
            originals.append(opening)
    return duplicates


def _opening(path: Location) -> _Opening | None:
    """None for a file that cannot be used, which whoever reads it next will report."""
    try:
        with path.open("rb") as stream, open_audio(stream) as sound:
            merit = (
                round(sound.seconds),
                sound.segments[0].origin is not None,
                sound.file.channels,
                sound.file.format not in LOSSY,
                sound.rate,
                sound.file.format != "FLAC",  # whose header does not show that it was cut short
                -len(path.stem),
            )
            first = islice(cut_windows(sound), _MOST_SILENT_WINDOWS)
            window = next((window for window in first if not window.silent), None)
    except (UnusableFile, OSError):
        return None
    if not window:
        return None
    # Looping is undone, as it leaves most frequencies empty.
    samples = window.samples[: round((window.end - window.start) * RATE)]
    spectrum = np.fft.rfft(samples * np.hanning(len(samples)), SAMPLES)
    low, high = (round(hz * SAMPLES / RATE) for hz in (_LOW_HZ, min(_HIGH_HZ, 0.4 * sound.rate)))
    return _Opening(path, spectrum[low:high].astype(np.complex64), merit)


def _same(one: _Opening, other: _Opening) -> bool:
    """Two recordings of one ship share its lines. Only copies share the noise between them."""
    bins = min(len(one.spectrum), len(other.spectrum))
    ours, theirs = one.spectrum[:bins], other.spectrum[:bins]
    cross = ours * theirs.conj()
    energy = float(np.linalg.norm(ours) * np.linalg.norm(theirs))
    return (
        _peak(cross) > _SAME_WAVEFORM * energy
        and _peak(np.exp(1j * np.angle(cross))) > _SAME_PHASES * bins
    )


def _peak(cross: NDArray[np.complex64]) -> float:
    """The correlation at the best lag, as a codec may delay the audio."""
    return float(np.abs(np.fft.fft(cross, 8 * len(cross))).max())
