"""Finding recordings in folders as people keep them."""

import os
from collections.abc import Callable
from pathlib import Path

from timbrel.errors import CorpusError, TimbrelError, refuse
from timbrel.names import speaker_name
from timbrel.places import as_path, is_remote

# Whatever else is in a folder is taken for a recording, so that none is passed over in silence.
NOT_RECORDINGS = frozenset(
    ".txt .text .trans .lab .phn .wrd .textgrid .stm .ctm .rttm .srt .vtt .cue .md .rtf .pdf .doc "
    ".docx .odt .xls .xlsx .csv .tsv .json .jsonl .xml .html .yaml .yml .ini .log .db .lst .m3u "
    ".jpg .jpeg .png .gif .md5 .asd .pkf .reapeaks .zip .py .sh .timbrel".split()
)
NOT_RECORDING_NAMES = frozenset({"readme", "license", "licence", "prompts", "icon\r"})


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def recordings_in(folder: Path) -> list[Path]:
    """At any depth, in name order. Links are followed, each folder once."""
    found, seen = [], set()

    def unreadable(error: OSError) -> None:
        raise CorpusError(f"{error.filename}: {error.strerror}")

    remote = is_remote(folder)
    walk = folder.walk() if remote else os.walk(folder, onerror=unreadable, followlinks=True)
    for place, folders, files in walk:
        parent = as_path(place)
        if (real := str(parent) if remote else os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        found += [
            parent / name
            for name in sorted(files)
            if not _is_clutter(name)
            and os.path.splitext(name)[1].lower() not in NOT_RECORDINGS
            and name.lower() not in NOT_RECORDING_NAMES
        ]
    return found


def speaker_folders(
    folder: Path, on_error: Callable[[TimbrelError], object] = refuse
) -> dict[str, list[Path]]:
    """One sub-folder a speaker. `on_error` hears of files that are no speaker's."""
    if not folder.is_dir():
        raise CorpusError(f"{folder}: no such folder")
    speakers: dict[str, list[Path]] = {}
    problems = []
    for path in recordings_in(folder):
        name, *inside = path.parts[len(folder.parts) :]
        try:
            if not inside:
                raise CorpusError("it is in no speaker's sub-folder")
            speakers.setdefault(speaker_name(name), []).append(path)
        except TimbrelError as error:
            problems.append(CorpusError(f"{path}: {error}"))
    for problem in problems if speakers else ():
        on_error(problem)
    if not speakers:
        raise CorpusError(
            f"{folder}: expected one sub-folder a speaker, but found no recordings in any"
        )
    return speakers
