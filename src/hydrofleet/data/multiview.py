"""Finding the clips in which several USVs heard the same moment, from their clocks and tracks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.config.settings import EventSettings
from hydrofleet.data.shards import StoredRecording
from hydrofleet.tables.tracks import Track
from hydrofleet.util.names import normalise_name

# The clips of one moment, each as its recording's number and its own within that.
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
    """A moment has one clip from each of several USVs, all close in time and all close in place.

    Every clip is held against the moment's first, and not against its neighbour, so none chain.
    """
    slack = settings.slack_seconds
    moments: list[list[_Clip]] = []
    recent = 0
    for clip in sorted(
        _located(stored, {normalise_name(name): own for name, own in tracks.items()})
    ):
        while recent < len(moments) and moments[recent][0].time < clip.time - slack:
            recent += 1
        for moment in moments[recent:]:
            if all(
                own.usv != clip.usv and math.dist(own.point, clip.point) <= settings.hearing_km
                for own in moment
            ):
                moment.append(clip)
                break
        else:
            moments.append([clip])
    return [
        [(clip.recording, clip.number) for clip in moment] for moment in moments if len(moment) > 1
    ]


def _located(stored: Sequence[StoredRecording], tracks: Mapping[str, Track]) -> Iterator[_Clip]:
    for index, item in enumerate(stored):
        recording = item.recording
        track = tracks.get(normalise_name(recording.usv))
        if track and not recording.event and (times := _times(item)) is not None:
            points = track.at(times).tolist()
            for number in np.flatnonzero(track.known(times)).tolist():
                yield _Clip(float(times[number]), recording.usv, points[number], index, number)


def _times(item: StoredRecording) -> NDArray[np.float64] | None:
    """When each clip starts, by the file's header or else by its name."""
    starts, stamp = np.array(item.record.starts), item.recording.timestamp
    if item.record.segments:
        firsts, origins = np.array(item.record.segments).T
        return origins[firsts.searchsorted(starts, "right") - 1] + starts
    return stamp.time + starts if stamp and stamp.certain else None
