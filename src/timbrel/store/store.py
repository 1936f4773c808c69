"""Reading and changing a store."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from timbrel.errors import StoreError
from timbrel.extractor import Extractor, Recording, Voice, Voiceprint
from timbrel.features.quality import Quality
from timbrel.store import schema
from timbrel.store.blobs import pack_array, pack_quality, unpack_array, unpack_quality
from timbrel.store.database import Database
from timbrel.store.schema import recordings, speakers, voiceprints
from timbrel.system import System


class State(NamedTuple):
    revision: int  # rises with every write
    removals: int  # rises when a speaker goes
    system_digest: str
    fingerprint: str
    keep_audio: bool


class Entry(NamedTuple):
    """One enrolled recording."""

    digest: str  # of its samples, so a copy in another lossless format is the same recording
    label: str
    recording: Recording
    channel: int | None = None
    audio: bytes | None = None


# Built once: making a statement costs more than running it.
_STATE = sa.select(*(schema.state.c[name] for name in State._fields))
_VOICES = sa.select(
    speakers.c.name, voiceprints.c.band, voiceprints.c.template, voiceprints.c.quality
).join_from(speakers, voiceprints)
_NAMED = speakers.c.name == sa.bindparam("speaker")
_VOICE_OF = _VOICES.where(_NAMED)
_VOICES_SINCE = _VOICES.where(speakers.c.revision > sa.bindparam("since"))
_SPEAKER_ID = sa.select(speakers.c.id).where(_NAMED)
_ENTRIES = (
    sa.select(*(column for column in recordings.c if column.name != "audio"))
    .join_from(speakers, recordings)
    .where(_NAMED)
    .order_by(recordings.c.id)
)
_NEXT_REVISION = schema.state.update().values(revision=schema.state.c.revision + 1)


def _system_columns(system: System) -> tuple[bytes, dict[str, str]]:
    data = system.to_bytes()
    return data, {
        "system_digest": hashlib.sha256(data).hexdigest(),
        "fingerprint": system.fingerprint,
    }


class Reader:
    """The store at one moment."""

    def __init__(self, connection: sa.Connection) -> None:
        self._execute = connection.execute
        self.state = State(*self._execute(_STATE).one())

    def system_bytes(self) -> bytes:
        return bytes(self._execute(sa.select(schema.system.c.data)).scalar_one())

    def _voices(self, statement: sa.Executable, **values: object) -> dict[str, Voice]:
        voices: dict[str, Voice] = {}
        for name, band, template, quality in self._execute(statement, values):
            voiceprint = Voiceprint(unpack_array(template), unpack_quality(quality))
            voices.setdefault(name, {})[band] = voiceprint
        return voices

    def voice(self, name: str) -> Voice | None:
        return self._voices(_VOICE_OF, speaker=name).get(name)

    def voices_since(self, revision: int) -> dict[str, Voice]:
        return self._voices(_VOICES_SINCE, since=revision)

    def names(self) -> list[str]:
        return sorted(self._execute(sa.select(speakers.c.name)).scalars())

    def entries(self, name: str, *, with_audio: bool = False) -> list[Entry]:
        statement = _ENTRIES.add_columns(
            recordings.c.audio if with_audio else sa.null().label("audio")
        )
        return [
            Entry(
                row.digest,
                row.label,
                Recording(unpack_array(row.statistics), unpack_quality(row.quality)),
                row.channel,
                row.audio,
            )
            for row in self._execute(statement, {"speaker": name})
        ]

    def listing(self) -> Iterator[tuple[str, str, str, Quality]]:
        """The name, digest, label and quality of every recording."""
        columns = speakers.c.name, recordings.c.digest, recordings.c.label, recordings.c.quality
        statement = sa.select(*columns).join_from(speakers, recordings).order_by(recordings.c.id)
        for name, digest, label, quality in self._execute(statement):
            yield name, digest, label, unpack_quality(quality)


class Writer(Reader):
    """Holds the store's one write lock, so what it reads stays true until it commits."""

    def __init__(self, connection: sa.Connection) -> None:
        connection.execute(_NEXT_REVISION)
        super().__init__(connection)

    def _speaker_id(self, name: str) -> int:
        """Of a speaker about to change, who is added if new."""
        changed = {"revision": self.state.revision}
        found = self._execute(_SPEAKER_ID, {"speaker": name}).scalar()
        if found is None:
            insert = speakers.insert().returning(speakers.c.id)
            return int(self._execute(insert, {"name": name, **changed}).scalar_one())
        self._execute(speakers.update().where(speakers.c.id == found), changed)
        return int(found)

    def change(
        self, name: str, extractor: Extractor, add: Sequence[Entry] = (), drop: Sequence[str] = ()
    ) -> Voice:
        """Drop recordings by digest, add others, and remake the voiceprints. Some must remain."""
        speaker_id = self._speaker_id(name)
        for digest in drop:
            owned = recordings.c.speaker_id == speaker_id
            self._execute(recordings.delete().where(owned, recordings.c.digest == digest))
        rows = [
            {
                "speaker_id": speaker_id,
                "digest": entry.digest,
                "label": entry.label,
                "statistics": pack_array(entry.recording.statistics),
                "quality": pack_quality(entry.recording.quality),
                "channel": entry.channel,
                "audio": entry.audio,
            }
            for entry in add
        ]
        if rows:
            self._execute(recordings.insert(), rows)
        voice = extractor.voice([entry.recording for entry in self.entries(name)])
        self._execute(voiceprints.delete().where(voiceprints.c.speaker_id == speaker_id))
        for band, (template, quality) in voice.items():
            row = {"template": pack_array(template), "quality": pack_quality(quality)}
            self._execute(voiceprints.insert(), {"speaker_id": speaker_id, "band": band, **row})
        return voice

    def remove_speaker(self, name: str) -> None:
        self._execute(speakers.delete().where(speakers.c.name == name))
        self._execute(schema.state.update().values(removals=schema.state.c.removals + 1))

    def replace_system(self, system: System) -> None:
        data, columns = _system_columns(system)
        self._execute(schema.system.update(), {"data": data})
        self._execute(schema.state.update(), columns)


class Store(Database):
    _found = False

    def exists(self) -> bool:
        """Also brings an older store up to date."""
        if not self._found and (version := self.version()):
            if version != schema.VERSION:
                with self.migrating():
                    pass
            self._found = True
        return self._found

    def create(self, system: System, *, keep_audio: bool) -> None:
        """Unless another process gets there first."""
        with self.migrating() as connection:
            if connection.execute(_STATE).first() is None:
                data, columns = _system_columns(system)
                start = {"id": 1, "revision": 0, "removals": 0, "keep_audio": keep_audio}
                connection.execute(schema.system.insert(), {"id": 1, "data": data})
                connection.execute(schema.state.insert(), {**start, **columns})

    def require(self) -> None:
        if not self.exists():
            raise StoreError(f"{self.name}: there is no store here; enrol someone to create it")

    def revision(self) -> int:
        self.require()
        return int(self.scalar(f"SELECT revision FROM {schema.state.name}"))

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        self.require()
        with self.snapshot() as connection:
            yield Reader(connection)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """All or nothing."""
        self.require()
        with self.transaction() as connection:
            yield Writer(connection)
