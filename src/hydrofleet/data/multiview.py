"""Finding multi-view samples: the clips in which several USVs recorded the same five seconds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.config.settings import EventSettings
from hydrofleet.data.shards import StoredRecording
from hydrofleet.tables.tracks import Track
from hydrofleet.util.names import normalise_name

# The clips of one multi-view sample, each as (the recording's index, the clip's index within it).
MultiViewClips = list[tuple[int, int]]


class _Clip(NamedTuple):
    time: float
    usv: str
    point: list[float]
    recording: int
    number: int


def find_multiview_samples(
    stored: Sequence[StoredRecording], tracks: Mapping[str, Track], settings: EventSettings
) -> list[MultiViewClips]:
    """Match clips of different USVs that are all close in time and in place.

    A clip's time is compared with the sample's first clip, so that matches do not form chains.
    """
    slack = settings.slack_seconds
    samples: list[list[_Clip]] = []
    first_recent = 0
    tracks = {normalise_name(name): track for name, track in tracks.items()}
    for clip in sorted(_located_clips(stored, tracks)):
        while first_recent < len(samples) and samples[first_recent][0].time < clip.time - slack:
            first_recent += 1
        for sample in samples[first_recent:]:
            if all(
                other.usv != clip.usv and math.dist(other.point, clip.point) <= settings.hearing_km
                for other in sample
            ):
                sample.append(clip)
                break
        else:
            samples.append([clip])
    return [
        [(clip.recording, clip.number) for clip in sample] for sample in samples if len(sample) > 1
    ]


def _located_clips(
    stored: Sequence[StoredRecording], tracks: Mapping[str, Track]
) -> Iterator[_Clip]:
    for index, item in enumerate(stored):
        recording = item.recording
        track = tracks.get(normalise_name(recording.usv))
        if track and not recording.event and (times := _start_times(item)) is not None:
            points = track.at(times).tolist()
            for number in np.flatnonzero(track.known(times)).tolist():
                yield _Clip(float(times[number]), recording.usv, points[number], index, number)


def _start_times(item: StoredRecording) -> NDArray[np.float64] | None:
    """The time at which each clip starts, from the file's header or else from its name."""
    starts, timestamp = np.array(item.record.starts), item.recording.timestamp
    if item.record.segments:
        cycle_starts, origins = np.array(item.record.segments).T
        return origins[cycle_starts.searchsorted(starts, "right") - 1] + starts
    return timestamp.time + starts if timestamp and timestamp.certain else None
