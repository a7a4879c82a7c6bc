"""A run's one connection to a database. It runs transactions, and sorts their errors."""

import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from syncline.base.errors import AccessError, RejectedError, SynclineError, TransientError
from syncline.base.exactjson import JsonObject, digest
from syncline.base.redaction import redact
from syncline.connectors.base import ConnectorContext
from syncline.connectors.rate_limit import RateLimiter
from syncline.connectors.sql.config import SqlConnection
from syncline.connectors.sql.dialects import DIALECTS
from syncline.domain.sending import BeforeSend

T = TypeVar("T")

_LONGEST_MESSAGE = 500
# The drivers let some errors of the network through unwrapped.
_DRIVER_ERRORS = (DBAPIError, OSError, OverflowError)


class RowError(RejectedError):
    """The database refused a row's values, and the transaction was rolled back."""


class LostCommitError(SynclineError):
    """The connection broke during a commit, so the rows may have been stored."""


class _DisconnectedError(TransientError):
    pass


class Database:
    def __init__(self, name: str, spec: SqlConnection, context: ConnectorContext) -> None:
        self.name, self.spec, self.dialect = name, spec, DIALECTS[spec.dialect](spec)
        self.clock = context.deadline.clock
        host = f"{spec.host.lower()}:{spec.server_port}" if spec.dialect != "sqlite" else ""
        self.identity: JsonObject = {"host": host, "database": spec.database}
        self._deadline = context.deadline
        self._limiter = RateLimiter(name, digest(self.identity), spec.rate, context)
        # One transaction at a time, so that a run's own batches cannot deadlock.
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._offset: int | None = None

    @property
    def server_zone(self) -> tzinfo:
        """The server's present offset from UTC. It is known after the first transaction."""
        return timezone(timedelta(seconds=self._offset)) if self._offset else UTC

    def read(self, work: Callable[[Connection], T]) -> T:
        """Raises `RowError`, or `TransientError` for any other fault."""
        return self._run(work, None, writes=False)

    def write(self, work: Callable[[Connection], T], before_send: BeforeSend) -> T:
        """Like `read`, but commits. Also raises `LostCommitError`."""
        return self._run(work, before_send, writes=True)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(*_DRIVER_ERRORS):
                connection.close()

    def _run(self, work: Callable[[Connection], T], before_send: BeforeSend, *, writes: bool) -> T:
        with self._lock:
            if self._connection:
                # Servers close idle connections. Nothing was committed, so a second try is safe.
                with suppress(_DisconnectedError):
                    return self._transaction(self._connection, work, before_send, writes)
            self._deadline.check()
            self._connection = self._connect()
            return self._transaction(self._connection, work, before_send, writes)

    def _transaction(
        self,
        connection: Connection,
        work: Callable[[Connection], T],
        before_send: BeforeSend,
        writes: bool,
    ) -> T:
        self._limiter.wait()
        if before_send:
            before_send()
        self._deadline.check()
        is_committing = False
        try:
            with connection.begin():
                result = work(connection)
                is_committing = writes
            return result
        except _DRIVER_ERRORS as error:
            message, is_row = self._describe(error)
            is_broken = connection.invalidated or isinstance(error, OSError)
        if is_broken or not is_row:
            self.close()
        if is_row:
            raise RowError(message)
        if is_committing:
            raise LostCommitError(f"{self.name} did not confirm the commit: {message}")
        kind = _DisconnectedError if is_broken and "timed out" not in message else TransientError
        raise kind(f"The database {self.name} answered: {message}. A later run tries again.")

    def _connect(self) -> Connection:
        connection = None
        try:
            connection = self._engine.connect()
            with connection.begin():
                self._offset = self.dialect.start_session(connection, self._offset)
            return connection
        except (*_DRIVER_ERRORS, ValueError) as error:
            message = self._describe(error)[0]
        if connection:
            connection.invalidate()
        fix = "Check that it is running, and the connection's settings."
        if self.spec.requires_tls and any(word in message.upper() for word in ("SSL", "TLS")):
            fix = (
                "The password was not sent. Name the server's certificate authority in `ca`. For a "
                "server with no TLS on a network that you trust, set `tls: false`."
            )
        where = self.identity["host"] or self.spec.database
        raise AccessError(f"Cannot log in to the database {self.name} ({where}): {message}. {fix}")

    @cached_property
    def _engine(self) -> Engine:
        engine = create_engine(self.dialect.url, poolclass=NullPool, hide_parameters=True)

        @event.listens_for(engine, "do_connect")
        def connect(dialect: Any, *_: Any) -> Any:
            return dialect.connect(**self.dialect.connect_arguments())

        return engine

    def _describe(self, error: BaseException) -> tuple[str, bool]:
        """Describe the driver's own error, since SQLAlchemy's adds the whole statement."""
        error = getattr(error, "orig", None) or error
        if isinstance(error, OSError | ValueError):
            message, is_row = str(error), False
        else:
            message, is_row = self.dialect.describe(error)
        cause = error.__cause__
        if isinstance(cause, OSError) and str(cause) not in message:
            message = str(cause) if isinstance(cause, ssl.SSLError) else f"{message} ({cause})"
        return redact(message)[:_LONGEST_MESSAGE].rstrip("."), is_row
