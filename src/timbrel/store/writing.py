"""Changes to a store."""

import hashlib
from collections.abc import Mapping, Sequence

from timbrel.extractor import Voice
from timbrel.store.blobs import pack_array, pack_quality
from timbrel.store.database import BATCH_ROWS, Transaction
from timbrel.store.reading import STATE, Entry, Reader
from timbrel.system import System


def _system_values(system: System) -> dict[str, object]:
    data = system.to_bytes()
    return {"data": data, "digest": hashlib.sha256(data).hexdigest()}


def begin_store(transaction: Transaction, system: System, *, keep_audio: bool) -> None:
    """Fill new tables, unless another process got there first."""
    if not transaction.run(STATE):
        values = {**_system_values(system), "keep_audio": keep_audio}
        transaction.run("INSERT INTO timbrel_system (id, data) VALUES (1, :data)", **values)
        transaction.run(
            "INSERT INTO timbrel_state (id, revision, removals, speakers, system_digest, "
            "keep_audio) VALUES (1, 0, 0, 0, :digest, :keep_audio)",
            **values,
        )


class Writer(Reader):
    """Holds the store's one write lock, so what it reads stays true until it commits."""

    def __init__(self, transaction: Transaction) -> None:
        transaction.run("UPDATE timbrel_state SET revision = revision + 1")
        super().__init__(transaction)

    def _speaker_id(self, name: str) -> int:
        """Of a speaker about to change, who is added if new."""
        find = "SELECT id FROM timbrel_speakers WHERE name = :name"
        if not (found := self._run(find, name=name)):
            self._run("INSERT INTO timbrel_speakers (name, revision) VALUES (:name, 0)", name=name)
            self._run("UPDATE timbrel_state SET speakers = speakers + 1")
            found = self._run(find, name=name)
        return int(found[0][0])

    def change(
        self, name: str, system: System, add: Sequence[Entry] = (), drop: Sequence[str] = ()
    ) -> Voice:
        """Drop recordings by digest, add others, and remake the voiceprints. Some must remain."""
        speaker = self._speaker_id(name)
        self._transaction.run_each(
            "DELETE FROM timbrel_recordings WHERE speaker_id = :speaker AND digest = :digest",
            [{"speaker": speaker, "digest": digest} for digest in drop],
        )
        self._transaction.run_each(
            "INSERT INTO timbrel_recordings (speaker_id, digest, label, statistics, quality, "
            "channel, audio) VALUES (:speaker, :digest, :label, :statistics, :quality, :channel, "
            ":audio)",
            [
                {
                    **entry._asdict(),
                    "speaker": speaker,
                    "statistics": pack_array(entry.recording.statistics),
                    "quality": pack_quality(entry.recording.quality),
                }
                for entry in add
            ],
        )
        voice = system.extractor.voice([entry.recording for entry in self.entries(name)])
        self.set_voices(system, {name: voice})
        return voice

    def set_voices(self, system: System, voices: Mapping[str, Voice]) -> None:
        ids = {name: self._speaker_id(name) for name in voices}
        self._transaction.run_each(
            "DELETE FROM timbrel_voiceprints WHERE speaker_id = :speaker",
            [{"speaker": speaker} for speaker in ids.values()],
        )
        self._transaction.run_each(
            "INSERT INTO timbrel_voiceprints (speaker_id, band, template, quality) "
            "VALUES (:speaker, :band, :template, :quality)",
            [
                {
                    "speaker": ids[name],
                    "band": band,
                    "template": pack_array(template),
                    "quality": pack_quality(quality),
                }
                for name, voice in voices.items()
                for band, (template, quality) in voice.items()
            ],
        )
        self._sketch(system, voices)

    def _sketch(self, system: System, voices: Mapping[str, Voice]) -> None:
        wide, narrow = (system.sketches([*voices.values()], band) for band in ("wide", "narrow"))
        self._transaction.run_each(
            "UPDATE timbrel_speakers SET revision = :revision, wide_sketch = :wide, "
            "narrow_sketch = :narrow WHERE name = :name",
            [
                {"name": name, "revision": self.state.revision, "wide": one, "narrow": other}
                for name, one, other in zip(voices, wide, narrow, strict=True)
            ],
        )

    def remove_speaker(self, name: str) -> None:
        self._run("DELETE FROM timbrel_speakers WHERE name = :name", name=name)
        self._run("UPDATE timbrel_state SET removals = removals + 1, speakers = speakers - 1")

    def replace_system(self, system: System) -> None:
        values = _system_values(system)
        self._run("UPDATE timbrel_system SET data = :data", **values)
        self._run("UPDATE timbrel_state SET system_digest = :digest", **values)
        ids = [speaker for (speaker,) in self._run("SELECT id FROM timbrel_speakers")]
        for start in range(0, len(ids), BATCH_ROWS):
            self._sketch(system, self.voices_of(ids[start : start + BATCH_ROWS]))
