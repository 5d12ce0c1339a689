"""The one error that users are meant to read."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class StorageError(UserError):
    """A bucket cannot be reached or used. It says nothing about the data, so no work is undone."""
