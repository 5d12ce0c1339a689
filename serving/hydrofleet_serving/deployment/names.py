"""What a USV's things are called in Kubernetes and in the buckets. `k8s/` uses the same names."""

import re

from hydrofleet.storage.formats import digest

NAMESPACE = "hydrofleet"
SHARED = "hydrofleet"  # the ServingRuntime, and the ConfigMap with the addresses
USV_LABEL, VERSION_LABEL, REVISION_LABEL = (
    f"hydrofleet.io/{own}" for own in ("usv", "version", "revision")
)
KEY_FILE = "usv.key"
_LONGEST = 31  # KServe makes a DNS label of hydrofleet-USV-predictor-hydrofleet


def slug(usv: str) -> str:
    """The name itself where Kubernetes and S3 allow it, and else a distinct one like it."""
    plain = re.sub(r"[^a-z0-9]+", "-", usv.lower()).strip("-")
    if plain == usv.lower() and len(plain) <= _LONGEST:
        return plain
    return f"{plain[: _LONGEST - 7]}-{digest(usv.lower())[:6]}".lstrip("-")


def object_name(usv: str) -> str:
    return f"hydrofleet-{slug(usv)}"
