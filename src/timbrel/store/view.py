"""What one process keeps in memory of a store, mended on each read. Not thread-safe."""

from __future__ import annotations

from timbrel.errors import ModelError, NotFoundError
from timbrel.scoring.gallery import Gallery
from timbrel.store.store import Reader
from timbrel.system import System

MOST_CLAIMS = 64


class View:
    def __init__(self) -> None:
        self._system: System | None = None
        self._system_digest = ""
        self._removals = 0
        self._forget()

    def _forget(self) -> None:
        self._everyone: Gallery | None = None
        self._revision = -1
        self._claims: dict[tuple[str, int], Gallery] = {}

    def system(self, reader: Reader) -> System:
        state = reader.state
        if self._system is None or state.system_digest != self._system_digest:
            try:
                self._system = System.from_bytes(reader.system_bytes())
            except ModelError as error:
                raise ModelError(f"cannot load the store's system: {error}") from None
            self._system_digest = state.system_digest
            self._forget()
        if state.removals != self._removals:
            self._removals = state.removals
            self._forget()
        return self._system

    def everyone(self, reader: Reader) -> Gallery:
        system = self.system(reader)
        self._everyone = self._everyone or system.gallery()
        if reader.state.revision != self._revision:
            self._everyone.update(reader.voices_since(self._revision))
            self._revision = reader.state.revision
        return self._everyone

    def one(self, reader: Reader, name: str) -> Gallery:
        """Costs the same however many are enrolled."""
        system = self.system(reader)
        key = name, reader.state.revision
        if key not in self._claims:
            voice = reader.voice(name)
            if voice is None:
                raise NotFoundError(f"no speaker named {name} is enrolled")
            if len(self._claims) >= MOST_CLAIMS:
                del self._claims[next(iter(self._claims))]
            self._claims[key] = system.gallery({name: voice})
        return self._claims[key]
