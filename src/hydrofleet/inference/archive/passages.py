"""Windows to passages: the stretches in which one ship is heard.

First the likeliest run of labels is found, where every change has a price, so that an odd window
changes nothing. Then neighbours are joined, as a ship fades in and out and its type wavers.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.inference.archive.batch import Windows
from hydrofleet.inference.archive.timeline import Detection, Position, placed
from hydrofleet.inference.predictor import Prediction
from hydrofleet.util.names import NO_VESSEL, normalise_name

GAP_SECONDS = 300
_CHANGE_SECONDS = 6  # of sure windows, which is what a change of label must gain
_NEXT_FILE_SECONDS = 10  # that a recorder may lose between two files
_GAP_SHARE = 0.25  # of the longer passage
_OTHER_SHIP_SECONDS, _OTHER_SHIP_LEAD = 120, 0.5

Sums = NDArray[np.float64]  # over known windows: each type's score times seconds, then the seconds


@dataclass(frozen=True)
class _Piece:
    start: Position
    end: Position
    sums: Sums

    @property
    def seconds(self) -> float:
        return self.end.joined - self.start.joined

    @property
    def scores(self) -> Sums:
        return self.sums[:-1] / self.sums[-1]


class _Turn(NamedTuple):
    """Where a run of labels took its present one, with the totals until then."""

    state: int
    place: Position
    totals: Sums
    before: "_Turn | None"


class _Track:
    """Viterbi's algorithm over unbroken audio. It keeps the changes, and not the windows."""

    def __init__(self, is_ship: NDArray[np.bool_], start: Position) -> None:
        self.is_ship, self.none = is_ship, int(is_ship.sum())  # the last state is no ship
        self.gained, self.totals, self.end = np.zeros(self.none + 1), np.zeros(self.none + 1), start
        self.joins: list[Position] = []
        self.turns = [_Turn(state, start, self.totals, None) for state in range(self.none + 1)]

    def add(self, start: Position, end: Position, heard: Prediction) -> None:
        # Where windows overlap, each speaks for the seconds that it adds.
        if start.file is self.end.file:
            start = self.end
        else:
            self.joins.append(start)
        best = int(self.gained.argmax())
        price = self.gained[best] - _CHANGE_SECONDS
        for state in np.flatnonzero(self.gained < price).tolist():
            self.turns[state] = _Turn(state, start, self.totals, self.turns[best])
        scores, seconds = heard.scores[self.is_ship] * heard.known, end.joined - start.joined
        # Doubt between two types is still some evidence of a ship.
        gains = np.append((scores + scores.sum()) / 2, 1 - scores.sum())
        self.gained = np.maximum(self.gained, price) + seconds * gains
        self.totals, self.end = self.totals + seconds * np.append(scores, heard.known), end

    def pieces(self) -> list[_Piece]:
        found, end, totals = [], self.end, self.totals
        turn: _Turn | None = self.turns[int(self.gained.argmax())]
        while turn:
            if turn.state != self.none:
                found.append(_Piece(turn.place, end, totals - turn.totals))
            end, totals, turn = turn.place, turn.totals, turn.before
        return found[::-1]

    def joins_within(self, piece: _Piece) -> tuple[Position, ...]:
        first = bisect_right(self.joins, piece.start.joined, key=lambda own: own.joined)
        last = bisect_left(self.joins, piece.end.joined, key=lambda own: own.joined)
        return tuple(self.joins[first:last])

    def goes_on_at(self, start: Position) -> bool:
        if start.file is self.end.file:
            return start.origin == self.end.origin  # else the recorder paused
        ours, theirs = self.end.utc, start.utc
        return bool(
            ours
            and theirs
            and start.file.recorder == self.end.file.recorder
            and start.file.start != self.end.file.start  # as its channels' files are
            and abs((theirs - ours).total_seconds()) <= _NEXT_FILE_SECONDS
        )


def find_passages(
    windows: Windows, classes: Sequence[str], gap: float = GAP_SECONDS
) -> list[Detection]:
    """In the windows' order. A passage runs on into its recorder's next file."""
    is_ship = np.array([normalise_name(name) not in NO_VESSEL for name in classes])
    types = [name for name, ship in zip(classes, is_ship, strict=True) if ship]
    return [
        Detection(
            own.start,
            own.end,
            types[own.scores.argmax()],
            float(own.scores.max()),
            joins=track.joins_within(own),
        )
        for track in _tracks(windows, is_ship)
        for own in _joined(track.pieces(), gap)
    ]


def by_time(passages: list[Detection]) -> list[Detection]:
    """Several recorders' in one order, and after them those whose time is not known."""
    return sorted(passages, key=lambda own: (0, own.start.utc) if own.start.utc else (1,))


def _tracks(windows: Windows, is_ship: NDArray[np.bool_]) -> Iterator[_Track]:
    track = None
    for start, end, heard in placed(windows):
        if track and not track.goes_on_at(start):
            yield track
            track = None
        track = track or _Track(is_ship, start)
        track.add(start, end, heard)
    if track:
        yield track


def _joined(pieces: list[_Piece], gap: float) -> list[_Piece]:
    passages: list[_Piece] = []
    for piece in pieces:
        while passages and _one_ship(passages[-1], piece, gap):
            first = passages.pop()
            piece = _Piece(first.start, piece.end, first.sums + piece.sums)
        passages.append(piece)
    return passages


def _one_ship(first: _Piece, second: _Piece, gap: float) -> bool:
    shorter, longer = sorted((first.seconds, second.seconds))
    if second.start.joined - first.end.joined > min(gap, _GAP_SHARE * longer):
        return False
    leads = first.scores - second.scores
    unlike = min(leads[first.scores.argmax()], -leads[second.scores.argmax()]) > _OTHER_SHIP_LEAD
    return not (unlike and shorter >= min(_OTHER_SHIP_SECONDS, _GAP_SHARE * longer))
