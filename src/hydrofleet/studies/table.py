"""A study's results as one table and one plot."""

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
    """For each choice of values, the mean over its seeds. Folds get a row for all of them."""
    alike = defaultdict(list)
    for result in results:
        alike[tuple(result["values"].items())].append(result)
    rows = [_row(dict(values), own) for values, own in alike.items()]
    if len(rows) > 1 and "fold" in rows[0]:
        rows.append(_row({"fold": "mean"}, results))
    return rows


def write_table(rows: Sequence[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def write_plot(rows: Sequence[Row], axes: Sequence[str], title: str, path: Path) -> None:
    """Bars of accuracy with their intervals, with each row's splits side by side."""
    named = [axis for axis in axes if axis != "split"] or axes
    bars: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        split = "" if named is axes else row.get("split", "")
        bars[split][printable(", ".join(row[axis] for axis in named))] = row
    names = list(dict.fromkeys(name for own in bars.values() for name in own))
    with new_figure(8, 1.4 + 0.2 * len(names) * (1 + len(bars))) as figure:
        plot, height = figure.subplots(), 0.8 / len(bars)
        for number, (split, own) in enumerate(bars.items()):
            places = [names.index(name) - 0.4 + (number + 0.5) * height for name in own]
            value, low, high = (
                100 * np.array([row[name] for row in own.values()])
                for name in ("accuracy", "accuracy_low", "accuracy_high")
            )
            reach = np.maximum(0, [value - low, high - value])
            plot.barh(places, value, height, xerr=reach, label=f"split by {split}")
        plot.set_yticks(range(len(names)), names)
        plot.set(xlabel="Test accuracy (%), with 95% intervals", xlim=(0, 100), title=title)
        plot.invert_yaxis()
        if "" not in bars:
            figure.legend(loc="outside lower center", ncols=len(bars))
        figure.savefig(path, format="png", dpi=120)


def write_curves(rows: Sequence[Row], title: str, path: Path) -> None:
    """A panel for each curve, with a line for each method."""
    methods = list(dict.fromkeys(row["method"] for row in rows))
    curves = [name for name in _CURVES if any(row["curve"] == name for row in rows)]
    with new_figure(3 + 3 * len(curves), 3.6) as figure:
        plots, lines = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0], {}
        for (plot, curve), method in product(zip(plots, curves, strict=True), methods):
            if own := [row for row in rows if (row["curve"], row["method"]) == (curve, method)]:
                points = [row["at"] for row in own], [100 * row["accuracy"] for row in own]
                (lines[method],) = plot.plot(*points, "o-", color=f"C{methods.index(method)}")
                plot.set(xlabel=_CURVES[curve], xscale="symlog" if curve == "rounds" else "linear")
                plot.set_xticks(points[0], [f"{at:g}" for at in points[0]])
        plots[0].set_ylabel("Test accuracy (%)")
        figure.suptitle(title)
        figure.legend(list(lines.values()), list(lines), loc="outside right center")
        figure.savefig(path, format="png", dpi=120)


def _row(values: Mapping[str, str], results: Sequence[Mapping[str, Any]]) -> Row:
    figures = [result["figures"] for result in results]
    means = {name: statistics.fmean(own[name] for own in figures) for name in figures[0]}
    spread = statistics.stdev(own["accuracy"] for own in figures) if len(figures) > 1 else None
    numbers = {"accuracy": means["accuracy"], "accuracy_sd": spread} | means
    return {
        **values,
        **{name: own and round(own, 4) for name, own in numbers.items()},
        "runs": len(results),
        **{name: results[0][name] for name in ("split_by", "simulated")},
        "leaks": any(own["leaks"] for own in results),
    }
