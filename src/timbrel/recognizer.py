"""The one stateful facade: a store of voices and the system that they were enrolled with."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from timbrel import enrolment
from timbrel.audio.sources import is_stored, label
from timbrel.catalogue import DEFAULT, SystemLike, load_system
from timbrel.enrolment import ID_LENGTH, Enrolment, SpeakerInfo
from timbrel.errors import (
    InvalidArgumentError,
    NotFoundError,
    StoreError,
    TimbrelError,
    TooLittleSpeechError,
    or_error,
    refuse,
)
from timbrel.extractor import Source
from timbrel.hearing import Hearing, hear_out
from timbrel.names import speaker_name
from timbrel.progress import Track, silently
from timbrel.roster import Roster
from timbrel.scoring.decision import Decision
from timbrel.scoring.gallery import Gallery
from timbrel.settings import DEFAULT_FAR, TIMELINE_FAR, check_far
from timbrel.store.reading import Entry
from timbrel.store.store import Store
from timbrel.store.view import MOST_HELD, View
from timbrel.system import System
from timbrel.workers import ALONE, Workers

if TYPE_CHECKING:
    from timbrel.following.listener import Listener
    from timbrel.following.timeline import Turn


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
        self._store = Store(store)
        self._view = View(self._store)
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
    def location(self) -> str:
        """The store's path, or its URL without the password."""
        return self._store.name

    @property
    def system(self) -> System:
        """The store's own copy, or the one that it will be created with."""
        return self._settings()[0]

    def _settings(self) -> tuple[System, bool]:
        if not self._store.exists():
            return load_system(self._requested or DEFAULT), self._keep_audio
        with self._store.reading() as reader:
            return self._view.system(reader), reader.state.keep_audio

    def _check_request(self) -> None:
        system, keep_audio = self._settings()
        # A name matches whichever release the store's copy came from.
        if self._requested not in (None, system.name):
            system.require_extractor(load_system(self._requested or DEFAULT), self._store.name)
        if self._keep_audio and not keep_audio:
            raise StoreError(f"{self._store.name}: only a new store can be made to keep audio")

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
        name, settings = speaker_name(name), self._settings()
        listen = partial(enrolment.listen_unless_known, settings[0].extractor, channel, settings[1])
        heard = ((offer[0], or_error(listen, offer)) for offer in self._offers(name, audio))
        return self._enrol(name, heard, settings, channel, force, on_error or refuse)

    def enroll_many(
        self,
        speakers: Mapping[str, Sequence[Source]],
        *,
        force: bool = False,
        channel: int | None = None,
        workers: Workers = ALONE,
    ) -> Iterator[tuple[str, Enrolment | TimbrelError]]:
        """For each speaker in turn, the errors of unusable recordings, then how it ended."""
        settings = self._settings()
        speakers = {name: list(_sources(audio)) for name, audio in speakers.items()}
        listen = partial(enrolment.listen_unless_known, settings[0].extractor, channel, settings[1])
        offers = [
            offer for name in speakers for offer in self._offers(speaker_name(name), speakers[name])
        ]
        results = workers.map(partial(or_error, listen), offers)
        for name, sources in speakers.items():
            errors: list[TimbrelError] = []
            heard = zip(sources, islice(results, len(sources)), strict=True)
            outcome = or_error(
                self._enrol, speaker_name(name), heard, settings, channel, force, errors.append
            )
            yield from ((name, each) for each in errors)
            yield name, outcome

    def _offers(
        self, name: str, audio: Source | Iterable[Source]
    ) -> Iterator[tuple[Source, str | None]]:
        """Each source, with the digest of the recording that was enrolled from its path."""
        known = {entry.label: entry.digest for entry in self._entries(name)}
        for source in _sources(audio):
            yield source, known.get(label(source)) if known and is_stored(source) else None

    def _entries(self, name: str) -> list[Entry]:
        if not self._store.exists():
            return []
        with self._store.reading() as reader:
            return reader.entries(name)

    def _enrol(
        self,
        name: str,
        heard: Iterable[tuple[Source, Entry | TimbrelError | None]],
        settings: tuple[System, bool],
        channel: int | None,
        force: bool,
        on_error: Callable[[TimbrelError], object],
    ) -> Enrolment:
        system, keep_audio = settings
        known = {entry.label: entry for entry in self._entries(name)}
        offered = []
        for source, entry in heard:
            if isinstance(entry, TimbrelError):
                on_error(entry)
            else:
                offered.append(
                    entry
                    or known.get(label(source))
                    or enrolment.listen(system.extractor, source, channel, keep_audio=keep_audio)
                )
        if not offered:
            raise TooLittleSpeechError(f"{name}: there is no usable recording to enrol")
        self._store.create(system, keep_audio=keep_audio)
        with self._store.writing() as writer:
            own = self._view.system(writer)
            own.require_extractor(system, self._store.name)
            voice, added = enrolment.add(writer, own, name, offered, force=force)
        warnings: list[str] = []
        searchable = writer.state.speakers < MOST_HELD or own.extractor.method.is_sketched
        if added and own.scorers and writer.state.speakers and searchable:
            warnings += enrolment.other_names(self._view.roster(), name, added)
        if not known and not force:
            warnings += enrolment.mixed_voices(own, added)
        return Enrolment.of(name, voice, offered, added, warnings)

    def _rate(self, far: float | None) -> float:
        check_far(far := self.far if far is None else far)
        return far

    def verify(
        self, name: str, audio: Source, *, far: float | None = None, channel: int | None = None
    ) -> Decision:
        """Is this `name`? Another person is accepted with a chance of at most `far`."""
        return self._view.roster(speaker_name(name)).decide(self._rate(far), None, channel, audio)

    def identify(
        self, audio: Source, top: int = 3, *, far: float | None = None, channel: int | None = None
    ) -> Decision:
        """Who is this? A stranger gets any name with a chance of at most `far`."""
        return self._view.roster().decide(self._rate(far), _top(top), channel, audio)

    def verify_many(
        self,
        name: str,
        audio: Sequence[Source],
        *,
        far: float | None = None,
        channel: int | None = None,
        workers: Workers = ALONE,
    ) -> Iterator[Decision | TimbrelError]:
        """A decision or an error for each recording, in order."""
        return self._decide_many(speaker_name(name), audio, self._rate(far), None, channel, workers)

    def identify_many(
        self,
        audio: Sequence[Source],
        top: int = 3,
        *,
        far: float | None = None,
        channel: int | None = None,
        workers: Workers = ALONE,
    ) -> Iterator[Decision | TimbrelError]:
        """A decision or an error for each recording, in order."""
        return self._decide_many(None, audio, self._rate(far), _top(top), channel, workers)

    def _decide_many(
        self,
        claimed: str | None,
        audio: Sequence[Source],
        far: float,
        top: int | None,
        channel: int | None,
        workers: Workers,
    ) -> Iterator[Decision | TimbrelError]:
        removals, roster = self._store.state().removals, self._view.roster(claimed)
        work: Callable[[Source], Decision | Hearing]
        if isinstance(roster.voices, Gallery):
            work = partial(roster.decide, far, top, channel)
        else:  # too many speakers to copy to each worker, so the search stays here
            work = partial(hear_out, roster.system, channel=channel)
        for source, result in zip(audio, workers.map(partial(or_error, work), audio), strict=True):
            if isinstance(result, Hearing):
                yield roster.judge(result, label(source), far, top)
            elif is_stored(source) and self._store.state().removals != removals:
                # The workers' copy of the speakers may hold one who is gone.
                yield or_error(self._view.roster(claimed).decide, far, top, channel, source)
            else:
                yield cast(Decision | TimbrelError, result)

    def listen(
        self, name: str | None = None, *, rate: int, top: int = 3, far: float | None = None
    ) -> Listener:
        """For live audio: is this `name`, or without one, who is it?"""
        from timbrel.following.listener import Listener

        claimed = None if name is None else speaker_name(name)
        roster: Callable[[], Roster] = partial(self._view.roster, claimed)
        return Listener(roster, rate, self._rate(far), None if claimed else _top(top))

    def timeline(
        self, audio: Source, *, far: float = TIMELINE_FAR, channel: int | None = None
    ) -> list[Turn]:
        """Who speaks when? An unknown voice gets a name with a chance of at most `far`."""
        from timbrel.following.timeline import timeline

        return timeline(self._view.roster(), audio, self._rate(far), channel)

    def speakers(self, *, after: str = "", limit: int | None = None) -> list[SpeakerInfo]:
        """Everyone enrolled, by name; or at most `limit` of those who come `after` a name."""
        with self._store.reading() as reader:
            names = reader.names(after, limit)
            return enrolment.described(names, reader.listing(names[0], names[-1])) if names else []

    def speaker(self, name: str) -> SpeakerInfo:
        name = speaker_name(name)
        with self._store.reading() as reader:
            if listing := list(reader.listing(name, name)):
                return enrolment.described([name], listing)[0]
        raise NotFoundError(f"no speaker named {name} is enrolled")

    def remove(self, name: str, recording: str | os.PathLike[str] | None = None) -> None:
        """Erase a speaker, or one recording, given by its id or the path it was enrolled from."""
        name = speaker_name(name)
        with self._store.writing() as writer:
            entries = writer.entries(name)
            if not entries:
                raise NotFoundError(f"no speaker named {name} is enrolled")
            digest = None if recording is None else _digest_of(label(recording), name, entries)
            if digest and len(entries) > 1:
                writer.change(name, self._view.system(writer), drop=[digest])
            else:
                writer.remove_speaker(name)
        self._store.database.erase_remnants()

    def recalibrate(self, system: SystemLike) -> None:
        """Take the cohort and calibration of a system with the same extractor. No voice changes."""
        system = load_system(system)
        with self._store.writing() as writer:
            self._view.system(writer).require_extractor(system, self._store.name)
            writer.replace_system(system)

    def rebuild(self, system: SystemLike, track: Track = silently) -> int:
        """Enrol everyone again under another system, from the kept audio. All or nothing."""
        from timbrel.moving import rebuild

        return rebuild(self._store, load_system(system), track)

    def export(self, path: str | os.PathLike[str]) -> int:
        """Write the system and every speaker to one file. Returns the number of speakers."""
        from timbrel.moving import export

        return export(self._store, path)

    def import_(self, path: str | os.PathLike[str], *, force: bool = False) -> int:
        """Add an export's speakers, all or none, as `enroll` would. Returns how many it holds."""
        from timbrel.moving import import_

        return import_(self._store, self._view, path, force=force)


def _top(top: int) -> int:
    if not isinstance(top, int) or top < 1:
        raise InvalidArgumentError(f"top must be a whole number from 1, got {top!r}")
    return top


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
