"""The vector that a USV sends, which has the same size and meaning for every backbone."""

from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace
from numpy.typing import NDArray

from hydrofleet.fusion.broad_head import Array


@dataclass(frozen=True, eq=False)
class Sender:
    """Makes a USV's vector: its centred logits, then a linear map of its hidden features."""

    weight: NDArray[Any]  # (width, hidden)
    bias: NDArray[Any]

    def __call__(self, hidden: Array, logits: Array) -> Array:
        xp = array_namespace(hidden)
        features = hidden @ xp.asarray(self.weight).T + xp.asarray(self.bias)
        return xp.concat([logits - xp.mean(logits, axis=1, keepdims=True), features], axis=1)
