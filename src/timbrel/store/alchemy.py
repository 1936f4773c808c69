"""The store's SQL through SQLAlchemy, for PostgreSQL and for migrations."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import sqlalchemy as sa

from timbrel.store.database import BATCH_ROWS, Rows

_statement = lru_cache(maxsize=64)(sa.text)


class AlchemyTransaction:
    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.execute

    def run(self, sql: str, **values: object) -> Rows:
        result = self._execute(_statement(sql), values)
        return result.all() if result.returns_rows else []

    def run_each(self, sql: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            self._execute(_statement(sql), rows)

    def batches(self, sql: str, **values: object) -> Iterator[Rows]:
        streamed = _statement(sql).execution_options(stream_results=True)
        yield from self._execute(streamed, values).partitions(BATCH_ROWS)
