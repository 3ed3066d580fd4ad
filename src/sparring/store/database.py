"""Open the SQLite database, keep its schema current, and put its failures in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from sparring.errors import InputError, SparringError
from sparring.store.schema import REVISIONS

MIGRATIONS = Path(__file__).parent / "migrations"
_BUSY_SECONDS = 30


class Database:
    """Any thread may use it."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self.path, self._read_only = path, read_only
        self._uri = f"{path.absolute().as_uri()}?{_access(path) if read_only else 'mode=rwc'}"
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool)
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction, which sees one moment of the database."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that waits its turn, and is stored whole or not at all."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise self._explain(error) from error

    def _connect(self) -> sqlite3.Connection:
        # The driver's own transactions leave out schema changes and reads, so we begin them ourselves.
        connection = sqlite3.connect(
            self._uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in ["query_only=ON"] if self._read_only else ["journal_mode=WAL", "foreign_keys=ON"]:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _bring_up_to_date(self) -> None:
        with self.reading() as connection:
            tables = inspect(connection).get_table_names()
            if tables and "alembic_version" not in tables:
                raise InputError(f"{self.path}: not a sparring database")
            revision = connection.scalar(text("SELECT version_num FROM alembic_version")) if tables else None
        if revision == REVISIONS[-1]:
            return
        if tables and revision not in REVISIONS:
            raise InputError(
                f"{self.path}: written by a newer sparring (schema {revision}). Upgrade sparring"
            )
        if self._read_only:
            state = "has an older schema; resume it once to upgrade it" if tables else "holds nothing yet"
            raise InputError(f"{self.path}: {state}")
        with self.writing() as connection:
            _migrate(connection)

    def _explain(self, error: DBAPIError) -> SparringError:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return InputError(f"{self.path}: the database is damaged ({error.orig})")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            return InputError(f"{self.path}: {error.orig}. Check the directory's permissions")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return SparringError(
                f"{self.path}: the disk is full or failing. What was stored before is intact"
            )
        return SparringError(f"{self.path}: {error.orig}")


def _access(path: Path) -> str:
    """How a reader opens the file, given that SQLite wants to keep its log files beside it."""
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return "mode=rw"  # Lets the last to leave remove them.
    return "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"


def _migrate(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, "head")
