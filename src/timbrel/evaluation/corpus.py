"""Labelled speech, split into enrolment, test and strangers."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from timbrel.audio.sources import label
from timbrel.errors import CorpusError, TimbrelError, refuse
from timbrel.evaluation.clips import Clip, Clips
from timbrel.evaluation.folders import recordings_in, speaker_folders
from timbrel.evaluation.kaldi import is_kaldi, kaldi_speakers
from timbrel.evaluation.trials import Design
from timbrel.places import as_path, inside, is_folder, is_remote


@dataclass(frozen=True)
class Corpus:
    enroll: Clips
    test: Clips  # every speaker here is enrolled
    strangers: Clips
    warnings: tuple[str, ...] = ()


def _clip(path: Path, speaker_folder: Path) -> Clip:
    below = path.parts[len(speaker_folder.parts) :]
    return Clip(label(path), path, below[0] if len(below) > 1 else "")


def read_speakers(folder: Path, on_error: Callable[[TimbrelError], object] = refuse) -> Clips:
    """From a Kaldi data directory, or from one folder a speaker."""
    if is_kaldi(folder):
        return kaldi_speakers(folder)
    return {
        name: [_clip(path, folder / path.parts[len(folder.parts)]) for path in paths]
        for name, paths in speaker_folders(folder, on_error).items()
    }


def _parts(folder: Path) -> dict[str, Path]:
    parts = {path.name.lower(): path for path in inside(folder) if path.is_dir()}
    if "enrol" in parts:
        parts["enroll"] = parts["enrol"]
    return {name: parts[name] for name in ("enroll", "test", "strangers") if name in parts}


def read_corpus(folder: str | os.PathLike[str]) -> Corpus:
    """From enroll/, test/ and optionally strangers/; any other corpus is split here."""
    left_out: list[TimbrelError] = []
    corpus = _read_corpus(as_path(folder), left_out.append)
    return replace(corpus, warnings=(*map(str, left_out), *corpus.warnings))


def _read_corpus(folder: Path, on_error: Callable[[TimbrelError], object]) -> Corpus:
    parts = _parts(folder)
    if "enroll" not in parts and "test" not in parts:
        return split(read_speakers(folder, on_error))
    if missing := {"enroll", "test"} - parts.keys():
        raise CorpusError(f"{folder}: expected enroll/ and test/, but it has no {missing.pop()}/")
    enroll, test = (read_speakers(parts[part], on_error) for part in ("enroll", "test"))
    strangers = _strangers(parts["strangers"]) if "strangers" in parts else {}
    if both := strangers.keys() & enroll.keys():
        raise CorpusError(f"{folder}: {min(both)} is both enrolled and a stranger")
    warnings = []
    for name in sorted(test.keys() - enroll.keys()):
        strangers[name] = strangers.get(name, []) + test.pop(name)
        warnings.append(f"{name} is in test/ but not in enroll/, so counts as a stranger")
    shared = [
        name
        for name in test
        if {clip.session for clip in test[name]} & {clip.session for clip in enroll[name]} - {""}
    ]
    return Corpus(enroll, test, strangers, (*warnings, *_session_warning(len(shared), len(test))))


def _strangers(folder: Path) -> Clips:
    """Strangers need no names: a file in no sub-folder is a speaker of its own."""
    if is_kaldi(folder):
        return kaldi_speakers(folder)
    strangers: Clips = {}
    for path in recordings_in(folder):
        name = unicodedata.normalize("NFC", path.parts[len(folder.parts)])
        strangers.setdefault(name, []).append(Clip(label(path), path))
    return strangers


def _session_warning(shared: int, speakers: int) -> tuple[str, ...]:
    warning = (
        f"for {shared} of {speakers} speakers, enrolment and test share a session or have no "
        "session sub-folders, which flatters the result"
    )
    return (warning,) if shared else ()


def split(speakers: Clips) -> Corpus:
    """Enrol each speaker's first session, or where there is only one, its first half."""
    enroll: Clips = {}
    test: Clips = {}
    strangers: Clips = {}
    shared = 0
    for name, clips in speakers.items():
        first = [clip for clip in clips if clip.session == clips[0].session]
        if len(clips) == 1:
            strangers[name] = clips
        elif len(first) < len(clips):
            enroll[name] = first
            test[name] = [clip for clip in clips if clip.session != clips[0].session]
        else:
            half, shared = (len(clips) + 1) // 2, shared + 1
            enroll[name], test[name] = clips[:half], clips[half:]
    return Corpus(enroll, test, strangers, _session_warning(shared, len(enroll)))


def resolve(folder: Path, design: Design) -> tuple[list[list[Clip]], list[Clip]]:
    """The clips of a trial list's models and probes: Kaldi ids, or paths under `folder`."""
    if not folder.is_dir():
        raise CorpusError(f"{folder}: no such folder")
    known: Clips = {}
    for part in [folder, *reversed(_parts(folder).values())]:  # enroll/ has the last word
        for speaker, clips in kaldi_speakers(part).items() if is_kaldi(part) else ():
            known.update({speaker: clips, **{clip.label: [clip] for clip in clips}})

    def find(name: str, part: str) -> list[Clip]:
        if name in known:
            return known[name]
        for root in (folder, folder / part):
            path = root / name.replace("\\", "/")
            if path.is_file() if is_remote(path) else os.path.isfile(path):
                return [Clip(name, path)]
            if is_folder(path) and (paths := recordings_in(path)):
                return [_clip(file, path) for file in paths]
        raise CorpusError(f"{folder}: the trial list names {name}, which is not here")

    probes = [find(name, "test") for name in design.probes]
    if several := [
        name for name, clips in zip(design.probes, probes, strict=True) if len(clips) > 1
    ]:
        raise CorpusError(f"{folder}: the probe {several[0]} must be one recording, not a speaker")
    return [find(name, "enroll") for name in design.models], [clips[0] for clips in probes]
