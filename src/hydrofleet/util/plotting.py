"""Matplotlib figures that show users' names as plain text, never as mathematics or outlines."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from hydrofleet.util.names import printable

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hydrofleet",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MAX_NAME_LENGTH = 24


@contextmanager
def new_figure(width: float = 5.4, height: float = 3.6) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has the fonts
        yield Figure((width, height), layout="constrained")


def short_name(name: str) -> str:
    return printable(f"{name[:_MAX_NAME_LENGTH]}…" if len(name) > _MAX_NAME_LENGTH else name)
