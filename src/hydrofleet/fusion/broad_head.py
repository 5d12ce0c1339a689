"""A broad learning system (DMTC, section 2.3): feature nodes, random enhancement nodes, and a
linear readout. `broad.BroadFit` fits one."""

from dataclasses import dataclass
from typing import Any

from array_api_compat import array_namespace
from numpy.typing import NDArray

# NumPy's on a boat and PyTorch's in training. A result is of the same kind as the input.
Array = Any

_ENHANCEMENT_SIZE = 0.1  # against the features. Chosen for about a thousand nodes


@dataclass(eq=False)
class BroadHead:
    """Features (samples, width), of about unit length, to scores (samples, classes)."""

    enhancement: NDArray[Any]  # (1 + width, nodes), with the offsets first
    readout: NDArray[Any]  # (1 + width + nodes, classes)

    def nodes(self, features: Array) -> Array:
        xp = array_namespace(features)
        inputs = xp.concat([xp.ones_like(features[:, :1]), features], axis=1)
        enhanced = inputs @ xp.asarray(self.enhancement)
        xp.tanh(enhanced, out=enhanced)
        enhanced *= _ENHANCEMENT_SIZE
        return xp.concat([inputs, enhanced], axis=1)

    def __call__(self, features: Array) -> Array:
        return self.nodes(features) @ array_namespace(features).asarray(self.readout)
