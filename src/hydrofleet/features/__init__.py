"""The front end: clips in, feature maps and a profile out."""

from hydrofleet.features.front_end import Extractor, Features, TriFusion

__all__ = ["Extractor", "Features", "TriFusion"]
