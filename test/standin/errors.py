"""What can end a statement early."""
import enum


class Ends(enum.IntEnum):
    """How much an error takes down with it."""
    STATEMENT = 0
    BATCH = 1
    TRANSACTION = 2


class SqlError(Exception):
    """An error that the client receives, under SQL Server's number for it."""

    def __init__(self, number: int, message: str, ends: Ends = Ends.STATEMENT,
                 severity: int = 16, state: int = 1) -> None:
        super().__init__(message)
        self.number, self.message, self.ends = number, message, ends
        self.severity, self.state = severity, state


class Cancelled(Exception):
    """The client sent an attention."""


class Disconnected(Exception):
    """The connection is gone, or must go."""


UNSUPPORTED = 40517


def unsupported(what: str) -> SqlError:
    """For T-SQL that a real server may well accept."""
    return SqlError(UNSUPPORTED, f"The stand-in does not support {what}.", Ends.BATCH)


def compile_error(number: int, message: str) -> SqlError:
    return SqlError(number, message, Ends.BATCH)


def conversion_error(number: int, message: str) -> SqlError:
    return SqlError(number, message, Ends.TRANSACTION)
