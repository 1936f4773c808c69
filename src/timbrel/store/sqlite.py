"""A store in a file. It uses the driver itself: importing SQLAlchemy takes 30 decisions' time."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from timbrel.errors import StoreError
from timbrel.store.database import BATCH_ROWS, VERSION_TABLE, Database, Rows, Transaction

if TYPE_CHECKING:
    import sqlalchemy as sa

LOCK_WAIT_SECONDS = 120


class _Connection(sqlite3.Connection):
    def run(self, sql: str, **values: object) -> Rows:
        return self.execute(sql, values).fetchall()

    def run_each(self, sql: str, rows: Sequence[Mapping[str, object]]) -> None:
        self.executemany(sql, rows)

    def batches(self, sql: str, **values: object) -> Iterator[Rows]:
        cursor = self.execute(sql, values)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield rows


class Sqlite(Database):
    def __init__(self, name: str) -> None:
        self.name, self._path = name, Path(name).expanduser().absolute()
        self._idle: list[_Connection] = []

    def _connect(self) -> _Connection:
        # mode=rw: SQLite must never create the file, with its own loose permissions.
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            timeout=LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
            uri=True,
        )
        # The default rollback journal, not a write-ahead log, which would hold erased voices.
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
        return connection

    @contextmanager
    def _connected(self, begin: str = "") -> Iterator[_Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                with connection:
                    connection.execute(begin)
                    yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def transaction(self) -> AbstractContextManager[Transaction]:
        return self._connected("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[Transaction]:
        return self._connected("BEGIN")

    def query(self, sql: str, **values: object) -> Rows:
        with self._connected() as connection:
            return connection.run(sql, **values)

    def version(self) -> str | None:
        if not os.path.exists(self._path):
            return None
        if self._path.is_dir():
            raise StoreError(f"{self.name}: it is a folder; a store is a file, such as voices.db")
        tables = self.query("SELECT name FROM sqlite_master WHERE type = 'table'")
        if tables and (VERSION_TABLE,) not in tables:
            raise StoreError(f"{self.name}: it is some other program's database")
        return self._stated_version() if tables else None

    @contextmanager
    def _alone(self) -> Iterator[sa.Connection]:
        import sqlalchemy as sa

        self._create_file()
        engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True
        )
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._failure(error.orig) from None

    def _create_file(self) -> None:
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(0o600)
            elif not self._path.stat().st_size:  # made by someone else, to be filled by us
                self._path.chmod(0o600)
        except OSError as error:
            raise StoreError(f"{self.name}: cannot create the store: {error.strerror}") from None

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        return os.path.realpath(path) == os.path.realpath(self._path)

    def erase_remnants(self) -> None:
        """`secure_delete` misses the copies that SQLite leaves when it moves rows between pages."""
        try:
            self.query("VACUUM")
        except StoreError as error:
            raise StoreError(
                f"{error}: the change is made, but traces may stay until the next removal"
            ) from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
