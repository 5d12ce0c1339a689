"""The front end, which turns clips into feature maps and a profile."""

from hydrofleet.features.front_end import Extractor, Features, TriFusion

__all__ = ["Extractor", "Features", "TriFusion"]
