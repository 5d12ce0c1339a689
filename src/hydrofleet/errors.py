"""The errors that users are meant to read, and the one that stops a step on purpose."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class StorageError(UserError):
    """A bucket cannot be reached or used. It says nothing about the data, so no work is undone."""


class UnusableFile(UserError):
    """A file that yields no clips. The message is the reason, without its name."""


class UnreadableFile(UnusableFile):
    """A file that is missing or broken, as opposed to one that is merely short or silent."""


class Diverged(UserError):
    """Training's loss is no longer a number."""


class Pruned(Exception):
    """A tuning trial is not worth finishing."""
