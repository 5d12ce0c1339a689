"""The names of a USV's objects in Kubernetes and in the buckets. `k8s/` uses the same names."""

import re

from hydrofleet.config.project import PROJECT
from hydrofleet.storage.formats import digest

NAMESPACE = PROJECT
SHARED = "hydrofleet"  # the ServingRuntime, and the ConfigMap with the addresses
USV_LABEL = "hydrofleet.io/usv"
VERSION_LABEL = "hydrofleet.io/version"
REVISION_LABEL = "hydrofleet.io/revision"
KEY_FILE = "usv.key"
_MAX_SLUG_LENGTH = 31  # KServe makes a DNS label of hydrofleet-USV-predictor-hydrofleet


def slug(usv: str) -> str:
    """Return the name if Kubernetes and S3 allow it, or else a similar name that is unique."""
    plain = re.sub(r"[^a-z0-9]+", "-", usv.lower()).strip("-")
    if plain == usv.lower() and len(plain) <= _MAX_SLUG_LENGTH:
        return plain
    return f"{plain[: _MAX_SLUG_LENGTH - 7]}-{digest(usv.lower())[:6]}".lstrip("-")


def object_name(usv: str) -> str:
    return f"hydrofleet-{slug(usv)}"


def s3_user(usv: str) -> str:
    return f"{PROJECT}-{slug(usv)}"
