"""The errors that users are meant to read, and the exception that prunes a tuning trial."""

import re
from typing import Any

ONLY_COPIES = "bundles/", "ledger/"  # the store's folders whose entries cannot be recomputed


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and the remedy."""


class StorageError(UserError):
    """The store or a bucket cannot be used. The data is not at fault, so no work is undone."""


class UnusableFile(UserError):
    """A file that yields no clips. The message is the reason, without the file's name."""


class UnreadableFile(UnusableFile):
    """A file that is missing or broken, as opposed to one that is merely short or silent."""


class Damaged(StorageError):
    """A file that hydrofleet wrote is no longer as it was."""

    def __init__(self, path: Any) -> None:
        entry = next((part for part in (path, path.parent) if _is_hash(part.name)), None)
        remedy = ""
        # An entry that is named by a hash can be recomputed, unless it is a model or the ledger.
        if entry and f"{entry.parent.name}/" not in ONLY_COPIES:
            remedy = f", or delete {entry} and run the command again"
        elif entry and entry != path:
            remedy = f", or move {entry} away and train again"
        super().__init__(f"{path} is damaged or missing. Restore it{remedy}.")


class NotExportable(UserError):
    """ONNX lacks something that a network uses."""


class NeedsFullInstall(UserError):
    """A boat's install lacks the libraries that `feature` needs."""

    def __init__(self, feature: str, advice: str = "") -> None:
        cause = f"{feature} needs the full install (`make install`), and this is a boat's."
        super().__init__(f"{cause} {advice}".strip())


class Diverged(UserError):
    """The training loss is no longer finite."""


class Pruned(Exception):
    """A tuning trial is not worth finishing."""


# The keys match an error's text, as each library raises a different type for the same fault.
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
        "The store's mlflow.db is read-only or cannot be opened, and this command must change it. "
        "Make the store writable, or set HYDROFLEET_HOME to a copy of it."
    ),
    "file is not a database|database disk image is malformed": (
        "The store's mlflow.db is damaged. Restore it. Until then, --model takes a folder in "
        "the store's bundles/."
    ),
    "Detected out-of-date database schema": (
        "The store's mlflow.db is from another release of MLflow. Keep a copy of it, and run "
        "`mlflow db upgrade sqlite:///PATH/mlflow.db`, or install the newer MLflow that wrote it."
    ),
    r"^\[Errno \d+\] (Read-only file system|Permission denied): (.+)": (
        r"Cannot use \2: \1. Change its permissions, or if it is in the store, set "
        "HYDROFLEET_HOME to a writable folder."
    ),
}


def explanation(error: BaseException | None) -> str | None:
    """The message to show for an error that the user can fix, or None for any other error."""
    if isinstance(error, UserError):
        return str(error)
    while error:
        for pattern, message in _EXPLANATIONS.items():
            if match := re.search(pattern, str(error)):
                return match.expand(message)
        error = error.__cause__ or error.__context__
    return None


def _is_hash(name: str) -> bool:
    return bool(re.match("[0-9a-f]{32}", name))
