"""Why the store could not do as asked."""

from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from lateo.errors import LateoError


class NotFound(LateoError):
    """It does not exist, or it is another project's."""

    def __init__(self, what: str) -> None:
        super().__init__(f"There is no {what}.")


class Conflict(LateoError):
    """It exists, but is not in a state that allows this."""


class QueueFull(LateoError):
    """The project has as many waiting jobs as it may."""


class FileStoreUnavailable(LateoError):
    """The file store failed in a way that may pass."""


class FileLost(LateoError):
    """The database points to a file that the file store does not have."""


# PostgreSQL calls it an internal error when it ends an idle transaction, or has become a standby.
DATABASE_UNAVAILABLE = (OperationalError, InterfaceError, InternalError, PoolTimeout)
