"""Kaldi data directories: wav.scp, utt2spk and optionally segments."""

import re
from pathlib import Path

from timbrel.errors import CorpusError
from timbrel.evaluation.clips import Clip, Clips
from timbrel.evaluation.tables import read_text
from timbrel.names import speaker_name

# Commands are never run. This one, from Kaldi's LibriSpeech recipe, only decodes a file.
_PLAIN_DECODING = re.compile(r"flac(?: -[cds]+)+ (\S+) *\|")


def is_kaldi(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def _entries(path: Path) -> dict[str, tuple[str, str]]:
    """Each key's value, and where it stands."""
    entries: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        place = f"{path}, line {number}"
        match line.split(maxsplit=1):
            case [_]:
                raise CorpusError(f"{place}: expected an id, a space and a value")
            case [key, value]:
                if entries.setdefault(key, (value.strip(), place))[0] != value.strip():
                    raise CorpusError(f"{place}: {key} is already listed with another value")
    return entries


def _file(folder: Path, value: str, place: str) -> Path:
    if value.endswith("|"):
        if not (decoding := _PLAIN_DECODING.fullmatch(value)):
            raise CorpusError(f"{place}: commands are never run; give the audio file's path")
        value = decoding[1]
    path = Path(value.strip('"'))
    # Kaldi reads paths from the recipe's folder, which is usually the current one or two up.
    choices = (path, folder / path, *(parent / path for parent in folder.absolute().parents[:2]))
    return next((choice for choice in choices if choice.exists()), path)


def _segment(name: str, value: str, place: str, files: dict[str, Path]) -> Clip:
    try:
        recording, *times = value.split()
        start, end = (float(time.replace(",", ".")) for time in times)
    except ValueError:
        raise CorpusError(f"{place}: expected an id, a recording, a start and an end") from None
    end = float("inf") if end == -1 else end
    if recording not in files:
        raise CorpusError(f"{place}: {recording} is not in wav.scp")
    if not 0 <= start < end:
        raise CorpusError(
            f"{place}: expected a start from 0 and a later end, got {start} and {end}"
        )
    return Clip(name, files[recording], recording, (start, end))


def kaldi_speakers(folder: Path) -> Clips:
    files = {key: _file(folder, *entry) for key, entry in _entries(folder / "wav.scp").items()}
    clips = {name: Clip(name, path, str(path.parent)) for name, path in files.items()}
    if (folder / "segments").exists():
        segments = _entries(folder / "segments")
        clips = {name: _segment(name, *entry, files) for name, entry in segments.items()}
    owners = _entries(folder / "utt2spk")
    if unowned := clips.keys() - owners.keys():
        raise CorpusError(f"{folder / 'utt2spk'}: it gives no speaker for {min(unowned)}")
    speakers: Clips = {}
    for name, (speaker, place) in sorted(owners.items()):
        if name not in clips:
            raise CorpusError(f"{place}: {name} has no audio in wav.scp or segments")
        speakers.setdefault(speaker_name(speaker), []).append(clips[name])
    return speakers
