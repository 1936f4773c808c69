"""The one stateful facade: a store of voices and the system that they were enrolled with."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from timbrel import enrolment
from timbrel.audio.sources import label, naming, opened
from timbrel.catalogue import DEFAULT, SystemLike, load_system
from timbrel.enrolment import ID_LENGTH, Enrolment, RecordingInfo, SpeakerInfo
from timbrel.errors import (
    AudioError,
    InvalidArgumentError,
    ModelError,
    NotFoundError,
    StoreError,
    TimbrelError,
    TooLittleSpeechError,
)
from timbrel.extractor import Source, Voice
from timbrel.hearing import hear, settle
from timbrel.names import speaker_name
from timbrel.progress import Track, silently
from timbrel.scoring.decision import DEFAULT_FAR, Decision, Verdicts, check_far, decide
from timbrel.store.database import default_location
from timbrel.store.exports import read_export, write_export
from timbrel.store.store import Entry, Store, Writer
from timbrel.store.view import View
from timbrel.system import System


class Recognizer:
    """Enrol voices, then verify or identify them. Threads may share one; processes, its store.

    `store` is a file path or a PostgreSQL URL; by default `TIMBREL_STORE`, or a file in the user's
    data folder. `system` and `keep_audio` are for a new store; an existing one must match them.
    With `create=False`, only an enrolment or an import that succeeds creates the store.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        system: SystemLike | None = None,
        *,
        far: float = DEFAULT_FAR,
        keep_audio: bool = False,
        create: bool = True,
    ) -> None:
        check_far(far)
        self.far = far
        self._store = Store(default_location() if store is None else store)
        self._view = View(self._store)
        self._lock = threading.RLock()
        self._requested, self._keep_audio = system, keep_audio
        if create and not self._store.exists():
            self._store.create(self.system, keep_audio=keep_audio)
        if self._store.exists():
            self._check_request()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @property
    def system(self) -> System:
        """The store's own copy, or the one that it will be created with."""
        return self._settings()[0]

    def _settings(self) -> tuple[System, bool]:
        if not self._store.exists():
            return load_system(self._requested or DEFAULT), self._keep_audio
        with self._lock, self._store.reading() as reader:
            return self._view.system(reader), reader.state.keep_audio

    def _check_request(self) -> None:
        system, keep_audio = self._settings()
        # A name matches whichever release the store's copy came from.
        if self._requested not in (None, system.name):
            self._check_system(load_system(self._requested or DEFAULT), system)
        if self._keep_audio and not keep_audio:
            raise StoreError(f"{self._store.name}: only a new store can be made to keep audio")

    def _check_system(self, wanted: System, own: System) -> None:
        if wanted.fingerprint != own.fingerprint:
            other = f"a different {wanted.name}" if wanted.name == own.name else wanted.name
            raise ModelError(
                f"{self._store.name}: it belongs to the system {own.name}, not {other}; "
                "use it with its own system, use another store, or run timbrel rebuild"
            )

    def enroll(
        self,
        name: str,
        audio: Source | Iterable[Source],
        *,
        force: bool = False,
        channel: int | None = None,
        on_error: Callable[[TimbrelError], object] | None = None,
    ) -> Enrolment:
        """Add recordings to a speaker, new or not.

        All are added or none, unless `on_error` is given: it gets each unusable recording's error,
        and the others are added. `force` adds a voice that is clearly not this speaker's.
        """
        name = speaker_name(name)
        system, keep_audio = self._settings()
        known = self._recordings_of(name)
        offered = []
        for source in _sources(audio):
            try:
                offered.append(
                    enrolment.seen_before(source, channel, known)
                    or enrolment.listen(system.extractor, source, channel, keep_audio=keep_audio)
                )
            except (AudioError, TooLittleSpeechError) as error:
                if on_error is None:
                    raise
                on_error(error)
        if not offered:
            raise TooLittleSpeechError(f"{name}: there is no usable recording to enrol")
        if not self._store.exists():
            self._store.create(system, keep_audio=keep_audio)
        with self._lock:
            with self._store.writing() as writer:
                is_new = writer.voice(name) is None
                voice, added = self._add(writer, system, name, offered, force=force)
            warnings = list(enrolment.other_names(*self._view.gallery(), name, added))
        if is_new and not force:
            warnings += enrolment.mixed_voices(system, added)
        return Enrolment.of(name, voice, offered, added, warnings)

    def _recordings_of(self, name: str) -> dict[str, Entry]:
        if not self._store.exists():
            return {}
        with self._store.reading() as reader:
            return {entry.label: entry for entry in reader.entries(name)}

    def _add(
        self, writer: Writer, made_by: System, name: str, offered: Sequence[Entry], *, force: bool
    ) -> tuple[Voice, list[Entry]]:
        system = self._view.system(writer)
        self._check_system(made_by, system)
        seen = {entry.digest for entry in writer.entries(name)}
        added = []
        for entry in offered:
            if entry.digest not in seen:
                seen.add(entry.digest)
                added.append(entry)
        voice = writer.voice(name)
        if voice and not added:
            return voice, added
        if voice and not force:
            enrolment.check_same_voice(system, name, voice, added)
        return writer.change(name, system.extractor, add=added), added

    def verify(
        self, name: str, audio: Source, *, far: float | None = None, channel: int | None = None
    ) -> Decision:
        """Is this `name`? Another person is accepted with a chance of at most `far`."""
        return self._decide(audio, speaker_name(name), far, channel, None)

    def identify(
        self, audio: Source, top: int = 3, *, far: float | None = None, channel: int | None = None
    ) -> Decision:
        """Who is this? A stranger gets any name with a chance of at most `far`."""
        if not isinstance(top, int) or top < 1:
            raise InvalidArgumentError(f"top must be a whole number from 1, got {top!r}")
        return self._decide(audio, None, far, channel, top)

    def _decide(
        self,
        audio: Source,
        claimed: str | None,
        far: float | None,
        channel: int | None,
        top: int | None,
    ) -> Decision:
        far = self.far if far is None else far
        check_far(far)
        with self._lock:
            system, gallery = self._view.gallery(claimed)
            enrolled = len(gallery.names)
        with hear(system, audio, channel) as hearing:
            undecided = Decision(
                label(audio),
                "inconclusive",
                round(hearing.quality.speech_seconds, 2),
                reason=system.extractor.shortfall(hearing.quality),
                candidates=() if top else None,
            )
            if enrolled and hearing.quality.speech_seconds:
                # A stranger has one chance against each speaker.
                (verdicts,) = settle(gallery, enrolled, [hearing], far / enrolled)
                row = Verdicts._make(part[0] for part in verdicts)
                return decide(undecided, gallery.names, row, hearing.quality, top)
        if undecided.reason:
            return undecided
        return replace(undecided, decision="reject", reason="no one is enrolled")

    def speakers(self) -> list[SpeakerInfo]:
        """Everyone enrolled, by name, with their recordings."""
        found: dict[str, list[RecordingInfo]] = {}
        with self._store.reading() as reader:
            for name, *recording in reader.listing():
                found.setdefault(name, []).append(RecordingInfo.of(*recording))  # type: ignore[arg-type]
        return [
            SpeakerInfo(name, round(sum(info.speech_seconds for info in infos), 2), tuple(infos))
            for name, infos in sorted(found.items())
        ]

    def remove(self, name: str, recording: str | os.PathLike[str] | None = None) -> None:
        """Erase a speaker, or one recording, given by its id or the path it was enrolled from."""
        name = speaker_name(name)
        with self._lock:
            with self._store.writing() as writer:
                entries = writer.entries(name)
                if not entries:
                    raise NotFoundError(f"no speaker named {name} is enrolled")
                digest = None if recording is None else _digest_of(label(recording), name, entries)
                if digest and len(entries) > 1:
                    writer.change(name, self._view.system(writer).extractor, drop=[digest])
                else:
                    writer.remove_speaker(name)
            self._store.erase_remnants()

    def recalibrate(self, system: SystemLike) -> None:
        """Take the cohort and calibration of a system with the same extractor. No voice changes."""
        system = load_system(system)
        with self._lock, self._store.writing() as writer:
            self._check_system(system, self._view.system(writer))
            writer.replace_system(system)

    def rebuild(self, system: SystemLike, track: Track = silently) -> None:
        """Enrol everyone again under another system, from the kept audio. All or nothing."""
        system = load_system(system)
        with self._store.writing() as writer:
            if not writer.state.keep_audio:
                raise StoreError(f"{self._store.name}: it was made without --keep-audio")
            names = writer.names()
            for name in track(names, "Rebuilding", len(names)):
                old = writer.entries(name, with_audio=True)
                new = [_heard_again(system, name, entry) for entry in old]
                writer.change(name, system.extractor, new, drop=[entry.digest for entry in old])
            writer.replace_system(system)
        self._store.erase_remnants()

    def export(self, path: str | os.PathLike[str]) -> int:
        """Write the system and every speaker to one file. Returns the number of speakers."""
        if self._store.is_file(path):
            raise InvalidArgumentError(f"{path}: that is the store itself; export to another file")
        with self._store.reading() as reader:
            return write_export(reader, path)

    def import_(self, path: str | os.PathLike[str], *, force: bool = False) -> int:
        """Add an export's speakers, all or none, as `enroll` would. Returns how many it holds."""
        count = 0
        with naming(path), opened(path) as file:
            export = read_export(file, label(path))
            if not self._store.exists():
                for _ in read_export(file, label(path)).speakers:
                    pass  # a damaged file must not leave a new, empty store behind
                export = read_export(file, label(path))
                self._store.create(export.system, keep_audio=export.keep_audio)
            with self._lock, self._store.writing() as writer:
                self._check_system(export.system, self._view.system(writer))
                for name, entries in export.speakers:
                    kept = [
                        e if writer.state.keep_audio else e._replace(audio=None) for e in entries
                    ]
                    self._add(writer, export.system, speaker_name(name), kept, force=force)
                    count += 1
        return count


def _sources(audio: Source | Iterable[Source]) -> Iterable[Source]:
    single = isinstance(audio, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(
        audio, "read"
    )
    return [audio] if single or not isinstance(audio, Iterable) else audio  # type: ignore[list-item, return-value]


def _digest_of(wanted: str, name: str, entries: Sequence[Entry]) -> str:
    matches = [e.digest for e in entries if wanted in (e.digest[:ID_LENGTH], e.label)]
    if len(matches) != 1:
        problem = "several recordings" if matches else "no recording"
        ids = ", ".join(entry.digest[:ID_LENGTH] for entry in entries[:5])
        raise NotFoundError(f"{name} has {problem} called {wanted}; give an id, such as {ids}")
    return matches[0]


def _heard_again(system: System, name: str, entry: Entry) -> Entry:
    called = f"{name}'s {entry.label}"
    if entry.audio is None:
        raise StoreError(f"{called}: it was imported without its audio; remove it first")
    heard = enrolment.listen(
        system.extractor, entry.audio, entry.channel, keep_audio=False, called=called
    )
    return entry._replace(recording=heard.recording)
