"""A spectrogram of a batch's files, end to end, with the passages over it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.data.tree import read_header
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.inference.archive.files import InputFile
from hydrofleet.inference.archive.tables import utc_text
from hydrofleet.inference.archive.timeline import Detection, Position
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.storage.locations import Location
from hydrofleet.storage.outputs import replacing_output, require_replaceable
from hydrofleet.util.names import printable
from hydrofleet.util.plotting import new_figure, short_name
from hydrofleet.util.progress import with_progress

_KINDS = ".png", ".svg", ".pdf", ".jpg"
_COLUMNS, _FRAME, _FRAMES_A_COLUMN = 1_500, 4_096, 8
_EDGES_HZ = np.geomspace(10, RATE / 2, 257)
_NAMED = 60


def require_picture(path: Location) -> None:
    if path.suffix.lower() not in _KINDS:
        raise UserError(f"{path} names no kind of picture. End it in {', '.join(_KINDS)}.")
    require_replaceable(path, _is_plot)


def _is_plot(path: Location) -> bool:
    return b"Matplotlib" in path.read_bytes()


def plot(
    seconds: Mapping[InputFile, float], passages: Sequence[Detection], channel: int, path: Location
) -> None:
    total, first = sum(seconds.values()), next(iter(seconds))
    unit, size = (
        ("Hours", 3_600) if total > 7_200 else ("Minutes", 60) if total > 300 else ("Seconds", 1)
    )
    levels = _spectrogram(seconds, channel)
    with new_figure(14, 4.8) as figure, replacing_output(path, _is_plot) as partial:
        axes = figure.subplots()
        high = np.quantile(levels, 0.999)
        drawn = levels[levels > levels.min()]
        low = max(high - 80, np.quantile(drawn, 0.01)) if len(drawn) else high
        times = np.linspace(0, total / size, _COLUMNS + 1)
        axes.pcolormesh(
            times, _EDGES_HZ, levels.T, cmap="magma", vmin=low, vmax=high, rasterized=True
        )
        labels = sorted({own.label for own in passages})
        for own in passages:
            start, end = own.start.joined / size, own.end.joined / size
            colour = f"C{labels.index(own.label) % 10}"
            axes.axvspan(start, end, fill=False, edgecolor="white", linewidth=0.8)
            axes.axvspan(start, end, 0.94, 1, color=colour, label=short_name(own.label))
            if len(passages) <= _NAMED:
                text = f" {short_name(own.label)} {own.confidence:.2f}"
                axes.text(
                    start + total / size / 400,
                    0.92,
                    text,
                    transform=axes.get_xaxis_transform(),
                    color="white",
                    rotation=90,
                    va="top",
                )
        if named := dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True)):
            figure.legend(named.values(), named, loc="outside right upper")
        origin = header.segments[0].origin if (header := read_header(first.path)) else None
        more = f" and {len(seconds) - 1:,} more, end to end" * (len(seconds) > 1)
        since = f", from {utc_text(utc)}" if (utc := Position(first, 0, 0, origin).utc) else ""
        axes.set(
            yscale="log", ylabel="Hz", xlabel=unit + since, title=printable(first.path.name) + more
        )
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)


def _spectrogram(seconds: Mapping[InputFile, float], channel: int) -> NDArray[np.float64]:
    """(columns, bands) in dB. Each column is the mean of a few frames spread over its time."""
    count = _COLUMNS * _FRAMES_A_COLUMN
    times = (np.arange(count) + 0.5) * sum(seconds.values()) / count
    power, taper = np.zeros((_COLUMNS, _FRAME // 2 + 1)), np.hanning(_FRAME)
    before, done = 0.0, 0
    for file, length in with_progress(seconds.items(), len(seconds), "files drawn"):
        with suppress(UnusableFile), file.path.open("rb") as stream, open_audio(stream) as sound:
            for window in cut_windows(sound, channel=channel, cover_end=True):
                # A calibration tone is in no window, and stays blank.
                done = max(done, int(times.searchsorted(before + window.start)))
                due = np.arange(done, times.searchsorted(before + min(window.end, length)))
                centres = RATE * (times[due] - before - window.start)
                starts = (centres - _FRAME / 2).clip(0, SAMPLES - _FRAME).astype(int)
                for some in np.array_split(np.arange(len(due)), 1 + len(due) // 256):
                    frames = window.samples[starts[some, None] + np.arange(_FRAME)] * taper
                    np.add.at(
                        power, due[some] // _FRAMES_A_COLUMN, np.abs(np.fft.rfft(frames)) ** 2
                    )
                done += len(due)
        before += length
    firsts = np.rint(_EDGES_HZ * _FRAME / RATE).astype(int)
    bands = np.add.reduceat(power, firsts, axis=1)[:, :-1] / np.diff(firsts).clip(1)
    return 10 * np.log10(bands + 1e-20)
