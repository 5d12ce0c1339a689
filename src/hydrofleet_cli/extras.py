"""Checks for libraries that an install may lack: KServe, and on a boat those for training."""

import shlex
import sys
from collections.abc import Callable
from functools import wraps
from importlib.metadata import distribution
from importlib.util import find_spec

from hydrofleet.errors import NeedsFullInstall

# A boat's command imports MLflow only when the store lacks the requested model.
_ADVICE = {"mlflow": "Give --model a bundle's folder or s3:// address."}


def is_full_install() -> bool:
    return find_spec("torch") is not None


def requiring_full_install(command: Callable[..., object]) -> Callable[..., None]:
    """Wraps a command so that a boat's install refuses it before it does any work."""

    @wraps(command)
    def checked(**options: object) -> None:
        if not is_full_install():
            raise NeedsFullInstall(f"`hydrofleet {command.__name__}`")
        command(**options)

    return checked


def explain_missing_library(error: Exception) -> Exception:
    """On a boat, turns a failed import into an error that asks for the full install."""
    if isinstance(error, ModuleNotFoundError) and error.name and not is_full_install():
        return NeedsFullInstall(f"This uses {error.name}, so it", _ADVICE.get(error.name, ""))
    return error


def has_kserve() -> bool:
    return find_spec("kserve") is not None


def kserve_install_command() -> str:
    """The command lists the packages of the extra `serve`, as hydrofleet is not on PyPI."""
    installed = distribution("hydrofleet")
    requirements = (line.partition(";") for line in installed.requires or ())
    packages = [name.strip() for name, _, marker in requirements if "serve" in marker]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # uv's environments lack pip
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])
    # KServe declares Python below 3.14, though it runs there.
    return shlex.join(
        [sys.executable, "-m", "pip", "install", "--ignore-requires-python", *packages]
    )
