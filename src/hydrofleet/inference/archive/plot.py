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

_SUFFIXES = ".png", ".svg", ".pdf", ".jpg"
_COLUMNS, _FRAME, _FRAMES_PER_COLUMN = 1_500, 4_096, 8
_EDGES_HZ = np.geomspace(10, RATE / 2, 257)
_MAX_CAPTIONS = 60


def require_picture(path: Location) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path} names no kind of picture. End it in {', '.join(_SUFFIXES)}.")
    require_replaceable(path, _is_plot)


def _is_plot(path: Location) -> bool:
    return b"Matplotlib" in path.read_bytes()


def plot(
    seconds: Mapping[InputFile, float], passages: Sequence[Detection], channel: int, path: Location
) -> None:
    total, first = sum(seconds.values()), next(iter(seconds))
    unit, unit_seconds = ("Minutes", 60) if total > 300 else ("Seconds", 1)
    if total > 7_200:
        unit, unit_seconds = "Hours", 3_600
    levels = _spectrogram(seconds, channel)
    with new_figure(14, 4.8) as figure, replacing_output(path, _is_plot) as partial:
        axes = figure.subplots()
        high = np.quantile(levels, 0.999)
        drawn = levels[levels > levels.min()]
        low = max(high - 80, np.quantile(drawn, 0.01)) if len(drawn) else high
        times = np.linspace(0, total / unit_seconds, _COLUMNS + 1)
        axes.pcolormesh(
            times, _EDGES_HZ, levels.T, cmap="magma", vmin=low, vmax=high, rasterized=True
        )
        labels = sorted({passage.label for passage in passages})
        for passage in passages:
            start, end = passage.start.elapsed / unit_seconds, passage.end.elapsed / unit_seconds
            colour = f"C{labels.index(passage.label) % 10}"
            axes.axvspan(start, end, fill=False, edgecolor="white", linewidth=0.8)
            axes.axvspan(start, end, 0.94, 1, color=colour, label=short_name(passage.label))
            if len(passages) <= _MAX_CAPTIONS:
                text = f" {short_name(passage.label)} {passage.confidence:.2f}"
                x, transform = start + total / unit_seconds / 400, axes.get_xaxis_transform()
                axes.text(x, 0.92, text, transform=transform, color="white", rotation=90, va="top")
        handles, names = axes.get_legend_handles_labels()
        if legend := dict(zip(names, handles, strict=True)):  # one entry for each label
            figure.legend(legend.values(), legend, loc="outside right upper")
        origin = header.segments[0].origin if (header := read_header(first.path)) else None
        more = f" and {len(seconds) - 1:,} more, end to end" if len(seconds) > 1 else ""
        since = f", from {utc_text(utc)}" if (utc := Position(first, 0, 0, origin).utc) else ""
        title = printable(first.path.name) + more
        axes.set(yscale="log", ylabel="Hz", xlabel=unit + since, title=title)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)


def _spectrogram(seconds: Mapping[InputFile, float], channel: int) -> NDArray[np.float64]:
    """Return (columns, bands) in dB. Each column pools a few frames spread over its time."""
    count = _COLUMNS * _FRAMES_PER_COLUMN
    times = (np.arange(count) + 0.5) * sum(seconds.values()) / count
    power, taper = np.zeros((_COLUMNS, _FRAME // 2 + 1)), np.hanning(_FRAME)
    offset, done = 0.0, 0
    for file, length in with_progress(seconds.items(), len(seconds), "files drawn"):
        with suppress(UnusableFile), file.path.open("rb") as stream, open_audio(stream) as sound:
            for window in cut_windows(sound, channel=channel, cover_end=True):
                # A calibration tone is in no window, and stays blank.
                done = max(done, int(times.searchsorted(offset + window.start)))
                due = np.arange(done, times.searchsorted(offset + min(window.end, length)))
                centres = RATE * (times[due] - offset - window.start)
                starts = (centres - _FRAME / 2).clip(0, SAMPLES - _FRAME).astype(int)
                for chunk in np.array_split(np.arange(len(due)), 1 + len(due) // 256):
                    frames = window.samples[starts[chunk, None] + np.arange(_FRAME)] * taper
                    columns = due[chunk] // _FRAMES_PER_COLUMN
                    np.add.at(power, columns, np.abs(np.fft.rfft(frames)) ** 2)
                done += len(due)
        offset += length
    first_bins = np.rint(_EDGES_HZ * _FRAME / RATE).astype(int)
    bands = np.add.reduceat(power, first_bins, axis=1)[:, :-1] / np.diff(first_bins).clip(1)
    return 10 * np.log10(bands + 1e-20)
