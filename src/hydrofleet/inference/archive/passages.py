"""Joining windows into passages, the periods in which one ship is heard.

Viterbi's algorithm first finds the likeliest sequence of labels. Each change of label has a
penalty, so one odd window changes nothing. Neighbouring pieces are then merged, because a ship
fades in and out and its predicted type can vary.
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
_CHANGE_SECONDS = 6  # a change of label must gain as much as this many confident seconds
_NEXT_FILE_SECONDS = 10  # a recorder may lose this long between two files
_GAP_SHARE = 0.25  # a gap within a passage is at most this share of the longer piece
_OTHER_SHIP_SECONDS, _OTHER_SHIP_LEAD = 120, 0.5  # a piece this long and different is another ship

Sums = NDArray[np.float64]  # over known windows: each type's score times seconds, then the seconds


@dataclass(frozen=True)
class _Piece:
    start: Position
    end: Position
    sums: Sums

    @property
    def seconds(self) -> float:
        return self.end.elapsed - self.start.elapsed

    @property
    def scores(self) -> Sums:
        return self.sums[:-1] / self.sums[-1]


class _Change(NamedTuple):
    """A back-pointer: where a sequence of labels entered `state`, and the totals up to there."""

    state: int
    start: Position
    totals: Sums
    previous: "_Change | None"


class _Viterbi:
    """Decodes unbroken audio. To bound memory, it stores the changes and not the windows."""

    def __init__(self, is_ship: NDArray[np.bool_], start: Position) -> None:
        self.is_ship, self.end = is_ship, start
        self.no_ship = int(is_ship.sum())  # the last state, after one for each type of ship
        states = self.no_ship + 1
        self.path_scores, self.totals = np.zeros(states), np.zeros(states)
        self.joins: list[Position] = []
        self.changes = [_Change(state, start, self.totals, None) for state in range(states)]

    def add(self, start: Position, end: Position, prediction: Prediction) -> None:
        # Where windows overlap, each counts only for the seconds that it adds.
        if start.file is self.end.file:
            start = self.end
        else:
            self.joins.append(start)
        best = int(self.path_scores.argmax())
        after_change = self.path_scores[best] - _CHANGE_SECONDS
        for state in np.flatnonzero(self.path_scores < after_change).tolist():
            self.changes[state] = _Change(state, start, self.totals, self.changes[best])
        seconds = end.elapsed - start.elapsed
        scores = prediction.scores[self.is_ship] * prediction.known  # zero if unknown
        # Uncertainty between two types is still some evidence of a ship.
        gains = np.append((scores + scores.sum()) / 2, 1 - scores.sum())
        self.path_scores = np.maximum(self.path_scores, after_change) + seconds * gains
        self.totals = self.totals + seconds * np.append(scores, prediction.known)
        self.end = end

    def pieces(self) -> list[_Piece]:
        pieces, end, totals = [], self.end, self.totals
        change: _Change | None = self.changes[int(self.path_scores.argmax())]
        while change:
            if change.state != self.no_ship:
                pieces.append(_Piece(change.start, end, totals - change.totals))
            end, totals, change = change.start, change.totals, change.previous
        return pieces[::-1]

    def joins_within(self, piece: _Piece) -> tuple[Position, ...]:
        first = bisect_right(self.joins, piece.start.elapsed, key=lambda join: join.elapsed)
        last = bisect_left(self.joins, piece.end.elapsed, key=lambda join: join.elapsed)
        return tuple(self.joins[first:last])

    def continues_at(self, start: Position) -> bool:
        if start.file is self.end.file:
            return start.origin == self.end.origin  # else the recorder paused
        last_end, next_start = self.end.utc, start.utc
        return bool(
            last_end
            and next_start
            and start.file.recorder == self.end.file.recorder
            and start.file.start != self.end.file.start  # else these are two channels
            and abs((next_start - last_end).total_seconds()) <= _NEXT_FILE_SECONDS
        )


def find_passages(
    windows: Windows, classes: Sequence[str], gap: float = GAP_SECONDS
) -> list[Detection]:
    """Return passages in the windows' order. A passage can run into its recorder's next file."""
    is_ship = np.array([normalise_name(name) not in NO_VESSEL for name in classes])
    types = [name for name, ship in zip(classes, is_ship, strict=True) if ship]
    passages = []
    for decoder in _decode(windows, is_ship):
        for piece in _merge(decoder.pieces(), gap):
            label, confidence = types[piece.scores.argmax()], float(piece.scores.max())
            joins = decoder.joins_within(piece)
            passages.append(Detection(piece.start, piece.end, label, confidence, joins=joins))
    return passages


def by_time(passages: list[Detection]) -> list[Detection]:
    """Sort passages by UTC, whatever their recorder. Passages with no time come last."""
    return sorted(passages, key=lambda row: (0, row.start.utc) if row.start.utc else (1,))


def _decode(windows: Windows, is_ship: NDArray[np.bool_]) -> Iterator[_Viterbi]:
    decoder = None
    for start, end, prediction in placed(windows):
        if decoder and not decoder.continues_at(start):
            yield decoder
            decoder = None
        decoder = decoder or _Viterbi(is_ship, start)
        decoder.add(start, end, prediction)
    if decoder:
        yield decoder


def _merge(pieces: list[_Piece], gap: float) -> list[_Piece]:
    passages: list[_Piece] = []
    for piece in pieces:
        while passages and _same_ship(passages[-1], piece, gap):
            first = passages.pop()
            piece = _Piece(first.start, piece.end, first.sums + piece.sums)
        passages.append(piece)
    return passages


def _same_ship(first: _Piece, second: _Piece, gap: float) -> bool:
    shorter, longer = sorted((first.seconds, second.seconds))
    if second.start.elapsed - first.end.elapsed > min(gap, _GAP_SHARE * longer):
        return False
    leads = first.scores - second.scores
    differ = min(leads[first.scores.argmax()], -leads[second.scores.argmax()]) > _OTHER_SHIP_LEAD
    return not (differ and shorter >= min(_OTHER_SHIP_SECONDS, _GAP_SHARE * longer))
