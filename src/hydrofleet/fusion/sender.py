"""The vector that a USV sends, which is of one size and meaning whatever its backbone."""

from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace
from numpy.typing import NDArray

from hydrofleet.fusion.broad_head import Array


@dataclass(frozen=True, eq=False)
class Sender:
    """A network's hidden features and logits to its vector: the logits, then `width` features."""

    weight: NDArray[Any]  # (width, hidden)
    bias: NDArray[Any]

    def __call__(self, hidden: Array, logits: Array) -> Array:
        xp = array_namespace(hidden)
        features = hidden @ xp.asarray(self.weight).T + xp.asarray(self.bias)
        return xp.concat([logits - xp.mean(logits, axis=1, keepdims=True), features], axis=1)
