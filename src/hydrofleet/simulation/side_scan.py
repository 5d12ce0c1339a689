"""Simple side-scan sonar images: a bright object and its shadow on a rippled, speckled seabed."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

SIZE = 128
# Outlines seen from above, as one half from bow to stern; the other half is its mirror.
OUTLINES = {
    "aircraft": [(1, 0), (0.8, 0.1), (0.3, 0.1), (-0.1, 1), (-0.3, 1),
                 (-0.15, 0.1), (-0.75, 0.08), (-1, 0.35), (-1, 0)],
    "container": [(0.6, 0), (0.6, 0.3), (-0.6, 0.3), (-0.6, 0)],
    "ship": [(1, 0), (0.55, 0.22), (-0.8, 0.24), (-1, 0.14), (-1, 0)],
}  # fmt: skip


def side_scan(kind: str, rng: Generator) -> Image.Image:
    half = np.array([complex(*point) for point in OUTLINES[kind]])
    outline = np.concatenate([half, half.conj()[::-1]])
    outline = outline.real + 1j * outline.imag * rng.uniform(0.8, 1.25)
    outline = outline * rng.uniform(0.2, 0.4) * np.exp(2j * np.pi * rng.random())
    outline = SIZE * (outline + complex(*rng.uniform(0.38, 0.62, 2)))
    canvas = Image.new("1", (SIZE, SIZE))
    ImageDraw.Draw(canvas).polygon([(point.real, point.imag) for point in outline], fill=1)
    body = np.asarray(canvas)
    shadow = np.zeros_like(body)
    for shift in range(1, rng.integers(6, 24)):
        shadow[:, shift:] |= body[:, :-shift]
    down, across = np.mgrid[:SIZE, :SIZE]
    ripples = np.sin(rng.uniform(-0.6, 0.6) * across + rng.uniform(0.2, 0.8) * down)
    seabed = (1 + rng.uniform(0, 0.35) * ripples) * (1.2 - 0.4 * across / SIZE)
    echo = np.where(body, rng.uniform(1.6, 3), np.where(shadow, 0.15, seabed))
    pixels = (70 * echo * rng.rayleigh(0.8, echo.shape)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[:, :: rng.choice((1, -1))])  # port or starboard
