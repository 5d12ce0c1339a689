"""The front end: clips in, feature maps out."""

from hydrofleet.features.trifusion import TriFusion

__all__ = ["TriFusion"]
