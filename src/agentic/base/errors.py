"""Errors that reach the user: each has a cause, a remedy and an exit status."""


class AgenticError(Exception):
    """A fault that is shown as one line, never as a traceback."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(AgenticError):
    """A bad flag, setting, command or input."""

    exit_status = 2


class StorageError(AgenticError):
    """Home cannot be read or written."""


class ModelError(AgenticError):
    """The server answered, but not with a usable reply."""


class ContextOverflow(ModelError):
    """The prompt does not fit the model's window."""


class ModelUnavailable(AgenticError):
    """There is no server, or no model on it."""

    exit_status = 4


class Cancelled(Exception):
    """Background work gave way, because its cancel event was set."""


class Stopped(KeyboardInterrupt):
    """SIGTERM, a closed terminal or --timeout. It unwinds as Ctrl-C does, and then the program leaves."""

    def __init__(self, reason: str, exit_status: int = 3) -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = ""
        self.exit_status = exit_status
