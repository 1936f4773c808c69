"""Opening a store, and its transactions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from timbrel.errors import StoreError
from timbrel.store.database import VERSION, Database
from timbrel.store.reading import STATE, Reader, State
from timbrel.store.sqlite import Sqlite
from timbrel.store.writing import Writer, begin_store
from timbrel.system import System


def _default_location() -> str | os.PathLike[str]:
    from platformdirs import user_data_path

    return os.environ.get("TIMBREL_STORE") or user_data_path("timbrel", False) / "voices.db"


def _database(text: str) -> Database:
    # A mistyped URL must not become a file, with its password for a name.
    is_url = "://" in text or text.startswith(("postgres:", "postgresql:"))
    if not is_url or text.startswith("sqlite:///"):
        return Sqlite(text.removeprefix("sqlite:///"))
    from timbrel.store.postgres import Postgres

    return Postgres(text)


class Store:
    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.database = _database(os.fspath(_default_location() if location is None else location))
        self.name = self.database.name
        self._found = False

    def exists(self) -> bool:
        """Also brings an older store up to date."""
        if not self._found and (version := self.database.version()):
            if version > VERSION:
                raise StoreError(
                    f"{self.name}: it was written by a newer Timbrel: upgrade to open it"
                )
            if version < VERSION:
                with self.database.migrating():
                    pass
            self._found = True
        return self._found

    def create(self, system: System, *, keep_audio: bool) -> None:
        """Unless it exists."""
        if not self.exists():
            with self.database.migrating() as transaction:
                begin_store(transaction, system, keep_audio=keep_audio)

    def require(self) -> None:
        if not self.exists():
            raise StoreError(f"{self.name}: there is no store here; enrol someone to create it")

    def state(self) -> State:
        self.require()
        return State(*self.database.query(STATE)[0])

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        self.require()
        with self.database.snapshot() as transaction:
            yield Reader(transaction)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """All or nothing."""
        self.require()
        with self.database.transaction() as transaction:
            yield Writer(transaction)

    def close(self) -> None:
        self.database.close()
