"""Our backbones. Add one as a file here, and `model.backbone` takes its name.

The file `name.py` holds a `Backbone` called `Name`, made from the settings and a channel count.
"""

from torch import Tensor, nn


class Backbone(nn.Module):
    """Images (batch, channels, height, width) to hidden features, (batch, `width`)."""

    width: int

    def stages(self, images: Tensor) -> list[Tensor]:
        """The feature maps after each stage, which a broad head reads."""
        raise NotImplementedError
