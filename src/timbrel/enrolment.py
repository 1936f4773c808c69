"""What may be enrolled, and what users are told about it."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from timbrel.audio.samples import Audio
from timbrel.audio.sources import label, naming, opened, stream
from timbrel.errors import AudioError, LimitError, VoiceMismatchError
from timbrel.extractor import Extractor, Source, Voice, Voiceprint
from timbrel.features.quality import Band, Quality
from timbrel.features.ready_made import Features
from timbrel.scoring.decision import DEFAULT_FAR
from timbrel.scoring.gallery import Gallery
from timbrel.store.store import Entry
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


def seen_before(source: Source, channel: int | None, known: Mapping[str, Entry]) -> Entry | None:
    """A file that was enrolled from this path and has not changed. Decoding is enough to tell."""
    if not isinstance(source, str | os.PathLike) or not (entry := known.get(label(source))):
        return None
    digest = hashlib.sha256()
    with suppress(AudioError, OSError):
        for block in stream(source, channel) if os.path.isfile(source) else ():
            digest.update(block.tobytes())
    return entry if digest.hexdigest() == entry.digest else None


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


def check_same_voice(system: System, name: str, voice: Voice, entries: Sequence[Entry]) -> None:
    if odd := _other_voice(system, voice, entries):
        raise VoiceMismatchError(
            f"{odd}: this is clearly not the voice enrolled as {name}; --force enrols it anyway"
        )


def mixed_voices(system: System, entries: Sequence[Entry]) -> Iterator[str]:
    """A first enrolment has no known voice to go by, so each half is held against the other."""
    halves = entries[: len(entries) // 2], entries[len(entries) // 2 :]
    for known, others in (halves, halves[::-1]) if len(entries) > 1 else ():
        voice = system.extractor.voice([entry.recording for entry in known])
        if odd := _other_voice(system, voice, others):
            yield f"{odd}: it does not sound like {known[0].label}; are these all one person?"
            return


def other_names(
    system: System, everyone: Gallery, name: str, entries: Sequence[Entry]
) -> Iterator[str]:
    if entries and len(everyone.names) > 1:
        probe = _together(system.extractor, entries)
        scores = everyone.score([probe], DEFAULT_FAR / len(everyone.names))
        for column in np.flatnonzero(scores.score[0] > np.maximum(scores.threshold[0, :, 0], 0)):
            if everyone.names[column] != name:
                yield f"this voice sounds like {everyone.names[column]}, who is already enrolled"
