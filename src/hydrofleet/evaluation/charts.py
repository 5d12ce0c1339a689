"""The report's charts."""

import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import precision_recall_curve

from hydrofleet.evaluation.metrics import Floats, Ints, LabelledScores
from hydrofleet.util.plotting import new_figure, short_name

_NAMED = 20
_EMBEDDED = 600


def precision_recall(answers: LabelledScores, classes: Sequence[str]) -> str:
    with new_figure() as figure:
        axes = figure.subplots()
        present = np.unique(answers.labels)
        for label, (line, colour) in zip(present, _looks(["-", "--"]), strict=False):
            curve = precision_recall_curve(answers.labels == label, answers.scores[:, label])
            axes.plot(curve[1], curve[0], line, color=colour, drawstyle="steps-post")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        _name(figure, axes, [classes[label] for label in present])
        return _svg(figure)


def reliability(answers: LabelledScores) -> str:
    with new_figure() as figure:
        axes, bins = figure.subplots(), answers.confidence_bins()
        confidence = [answers.scores[own].max(1).mean() for own in bins]
        axes.plot(confidence, [answers.right[own].mean() for own in bins], "o-")
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
        return _svg(figure)


def embedding(hidden: Floats, labels: Ints, classes: Sequence[str]) -> str:
    stride = -(-len(hidden) // _EMBEDDED)
    hidden, labels = hidden[::stride], labels[::stride]
    places = np.zeros((len(hidden), 2))
    if len(hidden) > 2 and hidden.std(0).any():
        perplexity = min(30, len(hidden) / 3)
        places = TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(hidden)
    with new_figure() as figure:
        axes, present = figure.subplots(), np.unique(labels)
        for label, (marker, colour) in zip(present, _looks(["o", "^"]), strict=False):
            axes.plot(*places[labels == label].T, marker, color=colour, markersize=4, alpha=0.8)
        axes.set(xticks=[], yticks=[])
        _name(figure, axes, [classes[label] for label in present])
        return _svg(figure)


def learning_curves(lessons: Sequence[Mapping[str, Any]]) -> str:
    """Validation accuracy, and the loss where there is one, with a line for each stage."""
    points = [point for lesson in lessons for point in lesson["curve"]]
    names = "val_accuracy", "val_balanced_accuracy", "loss"
    shown = [name for name in names if any(name in point for point in points)]
    with new_figure() as figure:
        rows = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
        for axes, name in zip(rows, shown, strict=True):
            for lesson in lessons:
                axes.plot(
                    *zip(*((own["step"], own[name]) for own in lesson["curve"]), strict=True), ".-"
                )
            axes.set_ylabel("Training loss" if name == "loss" else "Validation accuracy")
        rows[-1].set_xlabel("Step")
        _name(figure, rows[0], [lesson["stage"] for lesson in lessons])
        return _svg(figure)


def _looks(styles: Sequence[str]) -> Iterator[tuple[str, str]]:
    return cycle(product(styles, [f"C{number}" for number in range(10)]))


def _name(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    if len(names) <= _NAMED:
        figure.legend(axes.lines, list(map(short_name, names)), loc="outside right upper")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )
    return "<svg" + text.getvalue().partition("<svg")[2]
