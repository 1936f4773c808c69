"""A store in a PostgreSQL database."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from timbrel.errors import MissingExtraError, StoreError
from timbrel.store.alchemy import AlchemyTransaction
from timbrel.store.database import VERSION_TABLE, Database, Rows, Transaction

MIGRATION_LOCK = 0x74696D6272656C  # "timbrel"


class Postgres(Database):
    def __init__(self, text: str) -> None:
        # Errors here never repeat the URL, which may hold a password.
        try:
            url = sa.make_url(text)
        except sa.exc.ArgumentError, ValueError:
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
    def _connected(self, isolation: str = "READ COMMITTED") -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                connection.execution_options(isolation_level=isolation)
                with connection.begin():
                    yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._failure(getattr(error, "orig", error)) from None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._connected() as connection:
            yield AlchemyTransaction(connection)

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        with self._connected("REPEATABLE READ") as connection:
            yield AlchemyTransaction(connection)

    def query(self, sql: str, **values: object) -> Rows:
        with self._connected("AUTOCOMMIT") as connection:
            return AlchemyTransaction(connection).run(sql, **values)

    def version(self) -> str | None:
        ((table,),) = self.query(f"SELECT to_regclass('{VERSION_TABLE}')")
        return self._stated_version() if table else None

    @contextmanager
    def _alone(self) -> Iterator[sa.Connection]:
        with self._connected() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            yield connection

    def close(self) -> None:
        self._engine.dispose()
