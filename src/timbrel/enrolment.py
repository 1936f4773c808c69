"""What may be enrolled, and what users are told about it."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.audio.samples import Audio
from timbrel.audio.sources import label, naming, opened, stream
from timbrel.errors import LimitError, VoiceMismatchError
from timbrel.extractor import Extractor, Source, Voice, Voiceprint
from timbrel.features.quality import Band, Quality
from timbrel.features.ready_made import Features, ReadyMade
from timbrel.roster import Roster
from timbrel.settings import DEFAULT_FAR
from timbrel.store.reading import Entry
from timbrel.store.writing import Writer
from timbrel.system import System

WANTED_SECONDS = 20.0
LARGEST_KEPT_FILE = 512 << 20
ID_LENGTH = 12
# Log-likelihood ratios under which a voice is clearly someone else's. One odd recording among
# several is commoner than a whole odd batch, so a single one must be further out.
CLEARLY_OTHER_TOGETHER = -2.0
CLEARLY_OTHER_ALONE = -4.6


@dataclass(frozen=True)
class RecordingInfo:
    id: str
    audio: str
    speech_seconds: float
    clipping: float  # share of samples at full scale
    snr: float  # estimated, in dB; 30 is clean
    band: Band

    @classmethod
    def of(cls, digest: str, audio: str, quality: Quality) -> RecordingInfo:
        seconds, snr = round(quality.speech_seconds, 2), round(quality.snr, 1)
        return cls(
            digest[:ID_LENGTH], audio, seconds, round(quality.clipping, 4), snr, quality.band
        )


@dataclass(frozen=True)
class SpeakerInfo:
    speaker: str
    speech_seconds: float
    recordings: tuple[RecordingInfo, ...]


def described(
    names: Sequence[str], listing: Iterable[tuple[str, str, str, Quality]]
) -> list[SpeakerInfo]:
    found: dict[str, list[RecordingInfo]] = {name: [] for name in names}
    for name, digest, audio, quality in listing:
        found[name].append(RecordingInfo.of(digest, audio, quality))
    return [
        SpeakerInfo(name, round(sum(info.speech_seconds for info in infos), 2), tuple(infos))
        for name, infos in found.items()
    ]


@dataclass(frozen=True)
class Enrolment:
    speaker: str
    speech_seconds: float  # in all, with earlier recordings
    seconds_wanted: float  # how much more speech would still help noticeably
    added: tuple[RecordingInfo, ...]
    already_enrolled: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(
        cls,
        name: str,
        voice: Voice,
        offered: Sequence[Entry],
        added: Sequence[Entry],
        warnings: Sequence[str],
    ) -> Enrolment:
        seconds = sum(quality.speech_seconds for _, quality in voice.values())
        infos = tuple(RecordingInfo.of(e.digest, e.label, e.recording.quality) for e in added)
        impaired = (f"{e.label}: {why}" for e in added if (why := e.recording.quality.impairment))
        new = set(map(id, added))
        return cls(
            name,
            round(seconds, 2),
            round(max(0.0, WANTED_SECONDS - seconds), 2),
            infos,
            tuple(entry.label for entry in offered if id(entry) not in new),
            (*impaired, *warnings),
        )


def _as_file(source: Source) -> bytes:
    buffer = io.BytesIO()
    if isinstance(source, Audio):
        from scipy.io import wavfile

        wavfile.write(buffer, source.rate, source.samples.T)
    elif isinstance(source, Features):
        np.save(buffer, source.values)
    else:
        with opened(source) as file:
            buffer.write(file.read(LARGEST_KEPT_FILE + 1))
    if buffer.tell() > LARGEST_KEPT_FILE:
        raise LimitError(f"a store keeps audio of at most {LARGEST_KEPT_FILE >> 20} MB a recording")
    return buffer.getvalue()


def listen(
    extractor: Extractor, source: Source, channel: int | None, *, keep_audio: bool, called: str = ""
) -> Entry:
    """One recording, ready to enrol."""
    called = called or label(source)
    digest = hashlib.sha256()
    with naming(called):
        audio = _as_file(source) if keep_audio else None
    recording = extractor.extract(
        audio or source, channel, lambda block: digest.update(block.tobytes()), called
    )
    extractor.require_speech(recording.quality, called)
    return Entry(digest.hexdigest(), called, recording, channel, audio)


def listen_unless_known(
    extractor: Extractor, channel: int | None, keep_audio: bool, offer: tuple[Source, str | None]
) -> Entry | None:
    """None if the source still has the digest that it was enrolled with. Decoding tells that."""
    source, known = offer
    takes_audio = not isinstance(extractor.front_end, ReadyMade)
    if known and takes_audio and not isinstance(source, Features):
        digest = hashlib.sha256()
        with naming(source):
            for block in stream(source, channel):
                digest.update(block.tobytes())
        if digest.hexdigest() == known:
            return None
    return listen(extractor, source, channel, keep_audio=keep_audio)


def add(
    writer: Writer, system: System, name: str, offered: Sequence[Entry], *, force: bool
) -> tuple[Voice, list[Entry]]:
    """The speaker's voice, and the recordings that were new to it."""
    voice = writer.voice(name)
    seen = {entry.digest for entry in writer.entries(name)} if voice else set()
    added = []
    for entry in offered:
        if entry.digest not in seen:
            seen.add(entry.digest)
            added.append(entry)
    if voice and not added:
        return voice, added
    if voice and not force and (odd := _other_voice(system, voice, added)):
        raise VoiceMismatchError(
            f"{odd}: this is clearly not the voice enrolled as {name}; --force enrols it anyway"
        )
    return writer.change(name, system, add=added), added


def _together(extractor: Extractor, entries: Sequence[Entry]) -> Voiceprint:
    return extractor.probe(extractor.joined([entry.recording for entry in entries]))


def _other_voice(system: System, voice: Voice, entries: Sequence[Entry]) -> str | None:
    """The label of a recording that is clearly not this voice."""
    probes = [system.extractor.probe(entry.recording) for entry in entries]
    probes.append(_together(system.extractor, entries))
    scores = system.gallery({"": voice}).score(probes, DEFAULT_FAR)
    *alone, together = np.where(np.isfinite(scores.threshold[..., 0]), scores.score, 0)[:, 0]
    if together < CLEARLY_OTHER_TOGETHER or min(alone) < CLEARLY_OTHER_ALONE:
        return entries[int(np.argmin(alone))].label
    return None


def mixed_voices(system: System, entries: Sequence[Entry]) -> Iterator[str]:
    """A first enrolment has no known voice to go by, so each half is held against the other."""
    halves = entries[: len(entries) // 2], entries[len(entries) // 2 :]
    for known, others in (halves, halves[::-1]) if len(entries) > 1 else ():
        voice = system.extractor.voice([entry.recording for entry in known])
        if odd := _other_voice(system, voice, others):
            yield f"{odd}: it does not sound like {known[0].label}; are these all one person?"
            return


def other_names(everyone: Roster, name: str, entries: Sequence[Entry]) -> Iterator[str]:
    probe = _together(everyone.system.extractor, entries)
    gallery, count = everyone.near(lambda: probe, 1)
    scores = gallery.score([probe], DEFAULT_FAR / max(1, everyone.size)).first(count)
    for column in np.flatnonzero(scores.score[0] > np.maximum(scores.threshold[0, :, 0], 0)):
        if gallery.names[column] != name:
            yield f"this voice sounds like {gallery.names[column]}, who is already enrolled"
