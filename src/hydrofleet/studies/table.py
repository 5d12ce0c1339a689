"""Tabulating and plotting a study's results."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from hydrofleet.util.names import printable
from hydrofleet.util.plotting import new_figure

Row = dict[str, Any]
_SCORES = "macro_precision", "macro_recall", "macro_f1", "groups"
_CURVES = {"rounds": "Rounds", "loss": "Share of packets lost", "missing": "Missing USVs"}


def figures_of(scores: Mapping[str, Any]) -> dict[str, float]:
    low, high = scores["intervals"]["accuracy"]
    figures = {"accuracy": scores["accuracy"], "accuracy_low": low, "accuracy_high": high}
    return figures | {name: scores[name] for name in _SCORES}


def tabulate(results: Sequence[Mapping[str, Any]]) -> list[Row]:
    """Average each combination of axis values over its seeds. Folds also get an overall row."""
    by_values = defaultdict(list)
    for result in results:
        by_values[tuple(result["values"].items())].append(result)
    rows = [_row(dict(values), group) for values, group in by_values.items()]
    if len(rows) > 1 and "fold" in rows[0]:
        rows.append(_row({"fold": "mean"}, results))
    return rows


def write_table(rows: Sequence[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def write_plot(rows: Sequence[Row], axes: Sequence[str], title: str, path: Path) -> None:
    """Plot accuracy as bars with intervals. Rows that differ only in split are adjacent."""
    label_axes = [axis for axis in axes if axis != "split"] or axes
    bars: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        split = "" if label_axes is axes else row.get("split", "")
        bars[split][printable(", ".join(row[axis] for axis in label_axes))] = row
    names = list(dict.fromkeys(name for series in bars.values() for name in series))
    with new_figure(8, 1.4 + 0.2 * len(names) * (1 + len(bars))) as figure:
        plot, height = figure.subplots(), 0.8 / len(bars)
        for number, (split, series) in enumerate(bars.items()):
            positions = [names.index(name) - 0.4 + (number + 0.5) * height for name in series]
            value, low, high = (
                100 * np.array([row[name] for row in series.values()])
                for name in ("accuracy", "accuracy_low", "accuracy_high")
            )
            errors = np.maximum(0, [value - low, high - value])
            plot.barh(positions, value, height, xerr=errors, label=f"split by {split}")
        plot.set_yticks(range(len(names)), names)
        plot.set(xlabel="Test accuracy (%), with 95% intervals", xlim=(0, 100), title=title)
        plot.invert_yaxis()
        if "" not in bars:
            figure.legend(loc="outside lower center", ncols=len(bars))
        figure.savefig(path, format="png", dpi=120)


def write_curves(rows: Sequence[Row], title: str, path: Path) -> None:
    """Plot a panel for each curve, with a line for each method."""
    methods = list(dict.fromkeys(row["method"] for row in rows))
    curves = [name for name in _CURVES if any(row["curve"] == name for row in rows)]
    with new_figure(3 + 3 * len(curves), 3.6) as figure:
        plots, lines = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0], {}
        for (plot, curve), method in product(zip(plots, curves, strict=True), methods):
            if points := [row for row in rows if (row["curve"], row["method"]) == (curve, method)]:
                xs, ys = [row["at"] for row in points], [100 * row["accuracy"] for row in points]
                (lines[method],) = plot.plot(xs, ys, "o-", color=f"C{methods.index(method)}")
                plot.set(xlabel=_CURVES[curve], xscale="symlog" if curve == "rounds" else "linear")
                plot.set_xticks(xs, [f"{x:g}" for x in xs])
        plots[0].set_ylabel("Test accuracy (%)")
        figure.suptitle(title)
        figure.legend(list(lines.values()), list(lines), loc="outside right center")
        figure.savefig(path, format="png", dpi=120)


def _row(values: Mapping[str, str], results: Sequence[Mapping[str, Any]]) -> Row:
    figures = [result["figures"] for result in results]
    means = {name: statistics.fmean(run[name] for run in figures) for name in figures[0]}
    sd = statistics.stdev(run["accuracy"] for run in figures) if len(figures) > 1 else None
    numbers = {"accuracy": means["accuracy"], "accuracy_sd": sd} | means
    return {
        **values,
        **{name: number and round(number, 4) for name, number in numbers.items()},
        "runs": len(results),
        **{name: results[0][name] for name in ("split_by", "simulated")},
        "leaks": any(result["leaks"] for result in results),
    }
