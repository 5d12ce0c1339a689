"""KServe, which only the extra `serve` installs."""

import shlex
import sys
from importlib.metadata import distribution
from importlib.util import find_spec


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
