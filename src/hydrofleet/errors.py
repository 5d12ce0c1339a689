"""The errors that users are meant to read, and the one that stops a step on purpose."""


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

    def __init__(self, path: object) -> None:
        super().__init__(f"{path} is damaged. Restore it, or delete it and run the command again.")


class Diverged(UserError):
    """Training's loss is no longer a number."""


class Pruned(Exception):
    """A tuning trial is not worth finishing."""
