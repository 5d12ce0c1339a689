"""The backbones that are not timm's. Add a file here, and `model.backbone` accepts its name.

`wide_net.py` would hold a `Backbone` called `WideNet`, built from the settings and a channel count.
"""

from torch import Tensor, nn


class Backbone(nn.Module):
    """Takes inputs (batch, channels, rows, columns) to hidden features (batch, `width`)."""

    width: int

    def stages(self, images: Tensor) -> list[Tensor]:
        """The feature maps after each stage, which a broad head reads."""
        raise NotImplementedError
