"""Connections, transactions and schema versions: all that differs between the two engines."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from timbrel.errors import MissingExtraError, StoreError
from timbrel.store import schema

LOCK_WAIT_SECONDS = 120
MIGRATION_LOCK = 0x74696D6272656C  # "timbrel"


def default_location() -> str | Path:
    return os.environ.get("TIMBREL_STORE") or user_data_path("timbrel", False) / "voices.db"


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The default rollback journal, not a write-ahead log, which would hold erased voices.
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")


class Database:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._path: Path | None = None
        text = os.fspath(location)
        # A mistyped URL must not become a file, with its password for a name.
        if ("://" in text or text.startswith(("postgres:", "postgresql:"))) and not text.startswith(
            "sqlite:///"
        ):
            self._open_postgres(text)
        else:
            self.name = text.removeprefix("sqlite:///")
            self._path = Path(self.name).expanduser().absolute()
            # mode=rw: SQLite must never create the file, with its own loose permissions.
            url = sa.URL.create(
                "sqlite", database=self._path.as_uri(), query={"mode": "rw", "uri": "true"}
            )
            self._engine = sa.create_engine(
                url,
                poolclass=sa.QueuePool,
                hide_parameters=True,
                connect_args={"timeout": LOCK_WAIT_SECONDS, "check_same_thread": False},
            )
            sa.event.listen(self._engine, "connect", _prepare_sqlite)

    def _open_postgres(self, text: str) -> None:
        # Errors here never repeat the URL, which may hold a password.
        try:
            url = sa.make_url(text)
        except (sa.exc.ArgumentError, ValueError):
            raise StoreError("the store's URL is malformed") from None
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise StoreError("a store is a file path or a postgresql:// URL")
        if text.partition("?")[0].count("@") > 1 or "@" in (url.host or ""):
            raise StoreError(
                "the store's URL has more than one @: write any in the password as %40"
            )
        self.name = url.set(query={}).render_as_string(hide_password=True)
        try:
            self._engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"), hide_parameters=True, pool_pre_ping=True
            )
        except ImportError:
            raise MissingExtraError.naming("postgres") from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._failure(error.orig) from None

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A transaction whose queries all see one moment."""
        with self.transaction() as connection:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self._path else repeatable)
            yield connection

    def scalar(self, query: str) -> Any:
        """Straight through the driver, for the one query that every decision makes."""
        try:
            with closing(self._engine.raw_connection()) as connection:
                cursor = connection.cursor()
                cursor.execute(query)
                return cursor.fetchall()[0][0]
        except (sa.exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise self._failure(getattr(error, "orig", error)) from None

    def _failure(self, cause: object) -> StoreError:
        # The first line only: a server's details can quote the row.
        return StoreError(f"{self.name}: " + str(cause).partition("\n")[0])

    def version(self) -> str | None:
        """None where there is no store yet."""
        if self._path and not os.path.exists(self._path):
            return None
        if self._path and self._path.is_dir():
            raise StoreError(f"{self.name}: it is a folder; a store is a file, such as voices.db")
        with self.snapshot() as connection:
            return self._version(connection)

    def _version(self, connection: sa.Connection) -> str | None:
        tables = sa.inspect(connection).get_table_names()
        if schema.VERSION_TABLE not in tables:
            if tables and self._path:
                raise StoreError(f"{self.name}: it is some other program's database")
            return None
        version = str(connection.scalar(sa.text(f"SELECT version_num FROM {schema.VERSION_TABLE}")))
        if version > schema.VERSION:
            raise StoreError(f"{self.name}: it was written by a newer Timbrel: upgrade to open it")
        return version

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        """Create or upgrade the tables, in one transaction with whatever the caller adds."""
        from alembic import command
        from alembic.config import Config

        if self._path:
            self._create_file(self._path)
        with self.transaction() as connection:
            lock = f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._path else lock)
            self._version(connection)
            config = Config(attributes={"connection": connection})
            scripts = str(Path(__file__).parent / "migrations")
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            command.upgrade(config, "head")
            yield connection

    def _create_file(self, path: Path) -> None:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)
            elif not path.stat().st_size:  # made by someone else, to be filled by us
                path.chmod(0o600)
        except OSError as error:
            raise StoreError(f"{self.name}: cannot create the store: {error.strerror}") from None

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        return bool(self._path and os.path.realpath(path) == os.path.realpath(self._path))

    def erase_remnants(self) -> None:
        """`secure_delete` misses the copies that SQLite leaves when it moves rows between pages."""
        if self._path:
            try:
                with self.transaction() as connection:
                    connection.exec_driver_sql("VACUUM")
            except StoreError as error:
                raise StoreError(
                    f"{error}: the change is made, but traces may stay until the next removal"
                ) from None

    def close(self) -> None:
        self._engine.dispose()
