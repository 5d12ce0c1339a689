"""A fitted broad learning system, which runs without PyTorch. `broad.BroadFit` fits it."""

from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace
from numpy.typing import NDArray

# A NumPy array on a boat, and a tensor in training. A result has the same type as its input.
Array = Any

_ENHANCEMENT_SCALE = 0.1  # relative to the features, and chosen for about a thousand nodes


@dataclass(eq=False)
class BroadHead:
    """Feature nodes, random enhancement nodes and a linear readout (DMTC, section 2.3)."""

    enhancement: NDArray[Any]  # (1 + width, nodes), with the offsets first
    readout: NDArray[Any]  # (1 + width + nodes, classes)

    def nodes(self, features: Array) -> Array:
        xp = array_namespace(features)
        inputs = xp.concat([xp.ones_like(features[:, :1]), features], axis=1)
        enhanced = inputs @ xp.asarray(self.enhancement)
        xp.tanh(enhanced, out=enhanced)
        enhanced *= _ENHANCEMENT_SCALE
        return xp.concat([inputs, enhanced], axis=1)

    def __call__(self, features: Array) -> Array:
        """Take features (samples, width), of about unit length, to scores (samples, classes)."""
        return self.nodes(features) @ array_namespace(features).asarray(self.readout)
