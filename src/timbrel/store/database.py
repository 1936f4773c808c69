"""What the store asks of a database engine. Both engines run the same SQL."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from timbrel.errors import StoreError

if TYPE_CHECKING:
    import sqlalchemy as sa

VERSION = "0001"  # of the last migration
# Prefixed, like every table, so that a store can share a PostgreSQL database.
VERSION_TABLE = "timbrel_version"
BATCH_ROWS = 4096

type Rows = Sequence[Sequence[Any]]


class Transaction(Protocol):
    """Values are written `:name` in a statement."""

    def run(self, sql: str, **values: object) -> Rows: ...

    def run_each(self, sql: str, rows: Sequence[Mapping[str, object]]) -> None: ...

    def batches(self, sql: str, **values: object) -> Iterator[Rows]:
        """For results too large to hold."""


class Database(ABC):
    name: str  # for messages; it holds no password

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Transaction]:
        """All or nothing. A writer's first statement must write, so that it waits its turn."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Transaction]:
        """A transaction whose queries all see one moment."""

    @abstractmethod
    def query(self, sql: str, **values: object) -> Rows:
        """One statement on its own, which is quicker."""

    @abstractmethod
    def version(self) -> str | None:
        """None where there is no store yet."""

    @abstractmethod
    def _alone(self) -> AbstractContextManager[sa.Connection]:
        """A transaction for Alembic, in which no other process migrates."""

    @abstractmethod
    def close(self) -> None: ...

    def erase_remnants(self) -> None:  # noqa: B027
        """Of removed rows, as far as the engine lets a client."""

    def is_file(self, path: str | os.PathLike[str]) -> bool:
        return False

    @contextmanager
    def migrating(self) -> Iterator[Transaction]:
        """Create or upgrade the tables, in one transaction with whatever the caller adds."""
        from alembic import command
        from alembic.config import Config

        from timbrel.store.alchemy import AlchemyTransaction

        with self._alone() as connection:
            config = Config(attributes={"connection": connection})
            scripts = str(Path(__file__).parent / "migrations")
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            command.upgrade(config, "head")
            yield AlchemyTransaction(connection)

    def _stated_version(self) -> str:
        return str(self.query(f"SELECT version_num FROM {VERSION_TABLE}")[0][0])

    def _failure(self, cause: object) -> StoreError:
        # The first line only: a server's details can quote the row.
        return StoreError(f"{self.name}: " + str(cause).partition("\n")[0])
