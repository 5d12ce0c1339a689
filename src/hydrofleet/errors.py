"""The errors that users are meant to read, and the one that stops a step on purpose."""

import re
from typing import Any

ONLY_COPIES = "bundles/", "ledger/"  # in the store


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class StorageError(UserError):
    """A bucket cannot be reached or used. It says nothing about the data, so no work is undone."""


class UnusableFile(UserError):
    """A file that yields no clips. The message is the reason, without its name."""


class UnreadableFile(UnusableFile):
    """A file that is missing or broken, as opposed to one that is merely short or silent."""


class Damaged(StorageError):
    """A file that hydrofleet wrote is no longer as it was."""

    def __init__(self, path: Any) -> None:
        # What is named by a hash can be made again, unless it is a model or the ledger.
        entry = next((own for own in (path, path.parent) if _is_hash(own.name)), None)
        remedy = f", or delete {entry} and run the command again"
        if not entry or f"{entry.parent.name}/" in ONLY_COPIES:
            remedy = f", or move {entry} away and train again" * bool(entry and entry != path)
        super().__init__(f"{path} is damaged or missing. Restore it{remedy}.")


class NotExportable(UserError):
    """ONNX lacks something that a network uses."""


class NeedsFullInstall(UserError):
    """A boat's install lacks the libraries for `what`."""

    def __init__(self, what: str, advice: str = "") -> None:
        message = f"{what} needs the full install (`make install`), and this is a boat's. {advice}"
        super().__init__(message.strip())


class Diverged(UserError):
    """Training's loss is no longer a number."""


class Pruned(Exception):
    """A tuning trial is not worth finishing."""


# By what the error says, as each library has its own kind for the same fault.
_EXPLANATIONS = {
    "No space left on device|Disk quota exceeded|or disk is full": (
        "The disk is full. Free some space for HYDROFLEET_HOME, TMPDIR and any output, "
        "and run the command again. Finished work is kept."
    ),
    r"^API request to (?:\w+://)?(?:[^/@]*@)?([^/]*).* failed": (
        r"MLflow's server \1 did not answer, or refused. Check it and the "
        "MLFLOW_TRACKING variables, and run the command again. Finished work is kept."
    ),
    "attempt to write a readonly database|unable to open database file": (
        "The store's mlflow.db is read-only or closed to you, and this command must change it. "
        "Make the store writable, or set HYDROFLEET_HOME to a copy of it."
    ),
    "file is not a database|database disk image is malformed": (
        "The store's mlflow.db is damaged. Restore it. Until then, --model takes a folder in "
        "the store's bundles/."
    ),
    "Detected out-of-date database schema": (
        "The store's mlflow.db is of another release of MLflow. Keep a copy of it, and run "
        "`mlflow db upgrade sqlite:///PATH/mlflow.db`, or install the newer MLflow that wrote it."
    ),
    r"^\[Errno \d+\] (Read-only file system|Permission denied): (.+)": (
        r"Cannot use \2: \1. Change its permissions, or if it is in the store, set "
        "HYDROFLEET_HOME to a folder of yours."
    ),
}


def explanation(error: BaseException | None) -> str | None:
    """What to tell the user, if they can mend it."""
    if isinstance(error, UserError):
        return str(error)
    while error:
        for sign, message in _EXPLANATIONS.items():
            if found := re.search(sign, str(error)):
                return found.expand(message)
        error = error.__cause__ or error.__context__
    return None


def _is_hash(name: str) -> bool:
    return bool(re.match("[0-9a-f]{32}", name))
