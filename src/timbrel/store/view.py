"""What one process keeps in memory of a store, mended when the store changes. Not thread-safe."""

from __future__ import annotations

from timbrel.errors import ModelError, NotFoundError
from timbrel.scoring.gallery import Gallery
from timbrel.store.store import Reader, Store
from timbrel.system import System

MOST_CLAIMS = 64


class View:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._system: System | None = None
        self._system_digest = ""
        self._removals = 0
        # By the claimed name, or None for everyone: the revision it is true of, and the gallery.
        self._galleries: dict[str | None, tuple[int, Gallery]] = {}

    def system(self, reader: Reader) -> System:
        state = reader.state
        if self._system is None or state.system_digest != self._system_digest:
            try:
                self._system = System.from_bytes(reader.system_bytes())
            except ModelError as error:
                raise ModelError(f"{self._store.name}: cannot load its system: {error}") from None
            self._system_digest = state.system_digest
            self._galleries.clear()
        if state.removals != self._removals:
            self._removals = state.removals
            self._galleries.clear()
        return self._system

    def gallery(self, name: str | None = None) -> tuple[System, Gallery]:
        """Of one speaker, at a cost that no number of others changes, or else of everyone."""
        revision, gallery = self._galleries.get(name, (-1, None))
        if self._system and gallery and revision == self._store.revision():
            return self._system, gallery
        with self._store.reading() as reader:
            system = self.system(reader)
            revision, gallery = self._galleries.pop(name, (-1, system.gallery()))
            if name is None:
                gallery.update(reader.voices_since(revision))
            elif voice := reader.voice(name):
                gallery.update({name: voice})
            else:
                raise NotFoundError(f"no speaker named {name} is enrolled")
        if len(self._galleries) > MOST_CLAIMS:
            del self._galleries[next(filter(None, self._galleries))]
        self._galleries[name] = reader.state.revision, gallery
        return system, gallery
