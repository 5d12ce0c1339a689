"""The report's charts, each as the text of an SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import precision_recall_curve

from hydrofleet.evaluation.metrics import Floats, Ints, LabelledScores
from hydrofleet.util.plotting import new_figure, short_name

_MAX_LEGEND_ENTRIES = 20
_MAX_TSNE_POINTS = 600


def precision_recall(predictions: LabelledScores, classes: Sequence[str]) -> str:
    with new_figure() as figure:
        axes = figure.subplots()
        present = np.unique(predictions.labels)
        for label, (line, colour) in zip(present, _styles_and_colours(["-", "--"]), strict=False):
            is_class, scores = predictions.labels == label, predictions.scores[:, label]
            precision, recall, _ = precision_recall_curve(is_class, scores)
            axes.plot(recall, precision, line, color=colour, drawstyle="steps-post")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        _add_legend(figure, axes, [classes[label] for label in present])
        return _svg(figure)


def reliability(predictions: LabelledScores) -> str:
    with new_figure() as figure:
        axes, bins = figure.subplots(), predictions.confidence_bins()
        confidence = [predictions.scores[items].max(1).mean() for items in bins]
        axes.plot(confidence, [predictions.correct[items].mean() for items in bins], "o-")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
        return _svg(figure)


def embedding(hidden: Floats, labels: Ints, classes: Sequence[str]) -> str:
    stride = -(-len(hidden) // _MAX_TSNE_POINTS)
    hidden, labels = hidden[::stride], labels[::stride]
    points = np.zeros((len(hidden), 2))
    if len(hidden) > 2 and hidden.std(0).any():
        perplexity = min(30, len(hidden) / 3)
        points = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(hidden)
    with new_figure() as figure:
        axes, present = figure.subplots(), np.unique(labels)
        for label, (marker, colour) in zip(present, _styles_and_colours(["o", "^"]), strict=False):
            axes.plot(*points[labels == label].T, marker, color=colour, markersize=4, alpha=0.8)
        axes.set(xticks=[], yticks=[])
        _add_legend(figure, axes, [classes[label] for label in present])
        return _svg(figure)


def learning_curves(stages: Sequence[Mapping[str, Any]]) -> str:
    """Validation accuracy, and the loss where there is one, with a line for each stage."""
    curves = [stage["curve"] for stage in stages]
    names = "val_accuracy", "val_balanced_accuracy", "loss"
    shown = [name for name in names if any(name in point for point in chain(*curves))]
    with new_figure() as figure:
        rows = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for axes, name in zip(rows, shown, strict=True):
            for curve in curves:
                steps = [point["step"] for point in curve]
                axes.plot(steps, [point[name] for point in curve], ".-")
            axes.set_ylabel("Training loss" if name == "loss" else "Validation accuracy")
        rows[-1].set_xlabel("Optimiser step")
        _add_legend(figure, rows[0], [stage["stage"] for stage in stages])
        return _svg(figure)


def _styles_and_colours(styles: Sequence[str]) -> Iterator[tuple[str, str]]:
    return cycle(product(styles, [f"C{number}" for number in range(10)]))


def _add_legend(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    if len(names) <= _MAX_LEGEND_ENTRIES:
        figure.legend(axes.lines, list(map(short_name, names)), loc="outside right upper")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    figure.savefig(text, format="svg", metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]
