"""Queries of a store."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from timbrel.extractor import Recording, Voice, Voiceprint
from timbrel.features.quality import Band, Quality
from timbrel.store.blobs import unpack_array, unpack_quality
from timbrel.store.database import Rows, Transaction

_RECORDINGS = "timbrel_speakers s JOIN timbrel_recordings r ON r.speaker_id = s.id"


class State(NamedTuple):
    revision: int  # rises with every write
    removals: int  # rises when a speaker goes
    speakers: int
    system_digest: str
    keep_audio: bool


STATE = f"SELECT {', '.join(State._fields)} FROM timbrel_state"


class Entry(NamedTuple):
    """One enrolled recording."""

    digest: str  # of its samples, so a copy in another lossless format is the same recording
    label: str
    recording: Recording
    channel: int | None = None
    audio: bytes | None = None


class Reader:
    """The store at one moment."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, self._run = transaction, transaction.run
        state = State(*self._run(STATE)[0])
        self.state = state._replace(keep_audio=bool(state.keep_audio))

    def system_bytes(self) -> bytes:
        return bytes(self._run("SELECT data FROM timbrel_system")[0][0])

    def _voices(self, condition: str, **values: object) -> dict[str, Voice]:
        voices: dict[str, Voice] = {}
        for name, band, template, quality in self._run(
            "SELECT name, band, template, quality FROM timbrel_speakers s "
            f"JOIN timbrel_voiceprints v ON v.speaker_id = s.id WHERE {condition}",
            **values,
        ):
            voiceprint = Voiceprint(unpack_array(template), unpack_quality(quality))
            voices.setdefault(name, {})[band] = voiceprint
        return voices

    def voice(self, name: str) -> Voice | None:
        return self._voices("name = :name", name=name).get(name)

    def voices_since(self, revision: int) -> dict[str, Voice]:
        return self._voices("revision > :since", since=revision)

    def voices_of(self, ids: Iterable[int]) -> dict[str, Voice]:
        return self._voices(f"s.id IN ({','.join(f'{each:d}' for each in ids)})")

    def sketches_since(self, revision: int, probe_band: Band) -> Iterator[Rows]:
        """Speakers' ids and sketches."""
        everyone = f"SELECT id, {probe_band}_sketch FROM timbrel_speakers"
        if revision < 0:  # a plain scan is quicker than the index
            return self._transaction.batches(everyone)
        return self._transaction.batches(f"{everyone} WHERE revision > :since", since=revision)

    def names(self, after: str = "", limit: int | None = None) -> list[str]:
        """In the engine's order, which on PostgreSQL is that of the database's language."""
        rows = self._run(
            "SELECT name FROM timbrel_speakers WHERE name > :after ORDER BY name LIMIT :limit",
            after=after,
            limit=self.state.speakers if limit is None else limit,
        )
        return [name for (name,) in rows]

    def entries(self, name: str, *, with_audio: bool = False) -> list[Entry]:
        audio = "audio" if with_audio else "NULL"
        rows = self._run(
            f"SELECT digest, label, statistics, quality, channel, {audio}"
            f" FROM {_RECORDINGS} WHERE name = :name ORDER BY r.id",
            name=name,
        )
        return [
            Entry(digest, label, Recording(unpack_array(values), unpack_quality(quality)), *rest)
            for digest, label, values, quality, *rest in rows
        ]

    def listing(self, first: str, last: str) -> Iterator[tuple[str, str, str, Quality]]:
        """The name, digest, label and quality of each recording in a range of names."""
        for name, digest, label, quality in self._run(
            f"SELECT name, digest, label, quality FROM {_RECORDINGS} "
            "WHERE name >= :first AND name <= :last ORDER BY r.id",
            first=first,
            last=last,
        ):
            yield name, digest, label, unpack_quality(quality)
