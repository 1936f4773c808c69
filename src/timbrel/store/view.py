"""What one process keeps in memory of a store, mended when the store changes."""

import threading
from functools import partial

from timbrel.errors import ModelError, NotFoundError
from timbrel.extractor import Voiceprint
from timbrel.features.quality import Band
from timbrel.roster import Roster
from timbrel.scoring.gallery import Gallery
from timbrel.scoring.index import Index
from timbrel.store.reading import Reader
from timbrel.store.store import Store
from timbrel.system import System

MOST_CLAIMS = 128
MOST_HELD = 1000  # with more speakers, sketches are held and a short list is fetched
SHORT_LIST = 32  # and two more for each candidate wanted


class View:
    """Threads may share it. Its lock is taken inside a transaction, never round one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._system: System | None = None
        self._system_digest = ""
        self._removals = 0
        # Each with the revision that it is true of. Rosters by the claimed name; None is everyone.
        self._rosters: dict[str | None, tuple[int, Roster]] = {}
        self._indexes: dict[Band, tuple[int, Index]] = {}

    def system(self, reader: Reader) -> System:
        state = reader.state
        with self._lock:
            if (state.system_digest, state.removals) != (self._system_digest, self._removals):
                self._rosters, self._indexes = {}, {}
            if self._system is None or state.system_digest != self._system_digest:
                try:
                    self._system = System.from_bytes(reader.system_bytes())
                except ModelError as error:
                    message = f"{self._store.name}: cannot load its system: {error}"
                    raise ModelError(message) from None
            self._system_digest, self._removals = state.system_digest, state.removals
            return self._system

    def roster(self, name: str | None = None) -> Roster:
        """Of one speaker, at a cost that no number of others changes, or else of everyone."""
        revision, roster = self._rosters.get(name, (-1, None))
        if roster and revision == self._store.state().revision:
            return roster
        with self._store.reading() as reader, self._lock:
            system = self.system(reader)
            if name is None:
                roster = self._everyone(reader, system)
            elif voice := reader.voice(name):
                roster = Roster(system, 1, system.gallery({name: voice}))
            else:
                raise NotFoundError(f"no speaker named {name} is enrolled")
            if len(self._rosters) > MOST_CLAIMS:
                del self._rosters[next(filter(None, self._rosters))]
            self._rosters[name] = reader.state.revision, roster
        return roster

    def _everyone(self, reader: Reader, system: System) -> Roster:
        count = reader.state.speakers
        if count > MOST_HELD and system.extractor.method.is_sketched:
            return Roster(system, count, partial(self._nearest, system))
        revision, known = self._rosters.get(None, (-1, None))
        gallery = known.voices if known else None
        if not isinstance(gallery, Gallery):
            revision, gallery = -1, system.gallery()
        gallery.update(reader.voices_since(revision))
        return Roster(system, count, gallery)

    def _nearest(self, heard_by: System, probe: Voiceprint, top: int) -> Gallery:
        band = probe.quality.band
        with self._store.reading() as reader:
            with self._lock:
                system = self.system(reader)
                system.require_extractor(heard_by, self._store.name)
                revision, index = self._indexes.get(band, (-1, Index(system.scorer, band)))
                if revision < reader.state.revision:
                    for rows in reader.sketches_since(revision, band):
                        index.update(*zip(*rows, strict=True), all_new=revision < 0)
                    self._indexes[band] = reader.state.revision, index
            ids = index.nearest(probe, SHORT_LIST + 2 * top)
            return system.gallery(reader.voices_of(ids) if ids else {})
