"""Every error that specdojo raises on purpose. Each message names the cause and the way out."""


class SpecdojoError(Exception):
    """The root of all specdojo's errors."""


class InputError(SpecdojoError):
    """A file or value given to specdojo is not valid."""


class RefusedError(SpecdojoError):
    """The command is not allowed in the present state. Nothing was changed."""


class LogError(SpecdojoError):
    """The event log can't be read or written."""


class GitError(SpecdojoError):
    """Git failed, or the repository is not in a usable state."""
