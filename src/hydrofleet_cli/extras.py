"""What an install may lack: KServe without the extra `serve`, and on a boat all that trains."""

import shlex
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import distribution
from importlib.util import find_spec

from hydrofleet.errors import NeedsFullInstall

# MLflow is imported to find a model that the store lacks, or to say why it does.
_ADVICE = {"mlflow": "Give --model a bundle's folder or s3:// address."}


def is_full_install() -> bool:
    return find_spec("torch") is not None


def needing_full_install(command: Callable[..., None]) -> Callable[..., None]:
    """On a boat, `command` is refused before it does any work."""

    @wraps(command)
    def checked(**options: object) -> None:
        if not is_full_install():
            raise NeedsFullInstall(f"`hydrofleet {command.__name__}`")
        command(**options)

    return checked


def naming_missing_library(error: Exception) -> Exception:
    """For the options of a boat's commands that need more than a boat has."""
    if isinstance(error, ModuleNotFoundError) and error.name and not is_full_install():
        return NeedsFullInstall(f"This uses {error.name}, so it", _ADVICE.get(error.name, ""))
    return error


def has_kserve() -> bool:
    return find_spec("kserve") is not None


def kserve_install_command() -> str:
    """It names the extra's requirements and not hydrofleet, which is not on PyPI."""
    installed = distribution("hydrofleet")
    requirements = (line.partition(";") for line in installed.requires or ())
    wanted = [name.strip() for name, _, marker in requirements if "serve" in marker]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # whose environments lack pip
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    # KServe declares Python below 3.14, though it runs there.
    return shlex.join([sys.executable, "-m", "pip", "install", "--ignore-requires-python", *wanted])
