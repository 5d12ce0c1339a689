"""Raw AIS. A sentence carries no date, so the logger must give one on its line or just before."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from hydrofleet.ais.formats.payloads import decode
from hydrofleet.ais.logs import AisLog
from hydrofleet.ais.reports import ReportBatch, StationKind
from hydrofleet.errors import UserError
from hydrofleet.timestamps.parsing import parse_time

SENTENCE = re.compile(r"!([A-Z]{2}VD[MO],\d,\d,\d?,\w?,[0-W`-w]{0,200},\d?\*[0-9A-Fa-f]{2})")
_TAGGED_TIME = re.compile(r"[\\,]c:(\d+)")
_GATEHOUSE_TIME = re.compile(r"\$PGHP,1,(\d{4})" + 5 * r",(\d\d?)" + r",(\d{1,3}),")
_PLAIN_TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d{1,9}\b)?( ?[AP]M\b)?"
    r"(Z| ?[+-]\d\d(:?\d\d)?\b)?|(?<![\w.])(\d{13}|\d{10}(\.\d+)?|20\d{6}[T_]\d{6}Z?)\b"
)


def read_nmea(log: AisLog) -> Iterator[ReportBatch]:
    reader = _Reader()
    yield from map(reader.read, log.blocks())
    if not reader.has_times:
        raise UserError(
            f"{log.name} gives no time for its lines. Log each with a tag block (\\c:...\\), a "
            "Gatehouse line before it, or an ISO 8601 or Unix time on its line."
        )


class _Reader:
    """Keeps state between blocks of lines, as a message may span two blocks."""

    def __init__(self) -> None:
        self.gatehouse_time = ""
        self.unfinished: dict[tuple[str, ...], tuple[str, str, int]] = {}  # time, payload, parts
        self.damaged = 0
        self.has_times = False

    def read(self, block: str) -> ReportBatch:
        self.damaged = 0
        # NMEA is ASCII, and a serial line adds noise that is not.
        times, sentences = self._sentences(block.encode("ascii", "ignore").replace(b"\0", b""))
        times, payloads, own_ship = self._messages(times, sentences)
        reports, damaged = decode(payloads)
        reports["time"] = np.fromiter(map(_seconds, times), float)
        reports["sender"][np.array(own_ship, bool)] = StationKind.RECEIVER
        untimed = np.isnan(reports["time"])
        self.has_times |= not untimed.all()
        damaged |= untimed & ~np.isnan(reports["lat"])
        return ReportBatch(reports[~damaged], self.damaged + int(damaged.sum()))

    def _sentences(self, block: bytes) -> tuple[list[str], list[str]]:
        times, sentences = [], []
        for line in block.decode().split("\n"):
            if "$PGHP,1," in line:
                self.gatehouse_time = _gatehouse_time(line)
            pieces = SENTENCE.split(line)
            if len(pieces) == 1:
                if "VDM" in line:
                    self.damaged += 1
                    self.gatehouse_time = ""
                continue
            time = _tagged_time(line) or self.gatehouse_time or _plain_time(pieces[::2])
            self.gatehouse_time = ""
            for sentence in pieces[1::2]:
                times.append(time)
                sentences.append(sentence)
        return times, sentences

    def _messages(
        self, times: Sequence[str], sentences: Sequence[str]
    ) -> tuple[list[str], list[str], list[bool]]:
        """Join fragments. Returns each message's time and payload, and whether it is own-ship."""
        message_times, payloads, own_ship = [], [], []
        for time, sentence, intact in zip(times, sentences, _checksums(sentences), strict=True):
            if not intact:
                self.damaged += 1
                continue
            kind, count, number, sequence, channel, payload, _ = sentence.split(",")
            if count != "1":
                slot = kind, sequence, channel
                first_time, start, parts = self.unfinished.pop(slot, ("", "", 0))
                if int(number) != parts + 1:
                    self.damaged += 1
                    if number != "1":
                        continue
                    first_time = start = ""
                time, payload = first_time or time, start + payload
                if number != count:
                    self.unfinished[slot] = time, payload, int(number)
                    continue
            message_times.append(time)
            payloads.append(payload)
            own_ship.append(kind[-1] == "O")
        return message_times, payloads, own_ship


def _checksums(sentences: Sequence[str]) -> list[bool]:
    """Whether each sentence's bytes, XORed, give the two digits at its end."""
    bodies = np.array([sentence[:-3] for sentence in sentences], bytes)
    computed = np.bitwise_xor.reduce(bodies.view(np.uint8).reshape(-1, bodies.itemsize), axis=1)
    stated = bytes.fromhex("".join([sentence[-2:] for sentence in sentences]))
    return list(np.equal(computed, np.frombuffer(stated, np.uint8)).tolist())


def _gatehouse_time(line: str) -> str:
    if not (match := _GATEHOUSE_TIME.search(line)):
        return ""
    return "{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}.{:0>3}".format(*match.groups())


def _tagged_time(line: str) -> str:
    return match[1] if "c:" in line and (match := _TAGGED_TIME.search(line)) else ""


def _plain_time(around_sentence: Sequence[str]) -> str:
    return match[0] if (match := _PLAIN_TIME.search(" ".join(around_sentence))) else ""


@lru_cache(1 << 10)
def _seconds(text: str) -> float:
    try:
        return parse_time(text)
    except ValueError:
        return math.nan
