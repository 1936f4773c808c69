"""A training corpus decoded once into one file, so that it need not fit in memory."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.audio.sources import read
from timbrel.errors import AudioError, CorpusError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.folders import recordings_in
from timbrel.progress import Track


def corpus_digest(speakers: Mapping[str, Sequence[Clip]]) -> str:
    """Changes when a file is added, removed, relabelled or resized."""
    listing = [
        (name, clip.path.name, clip.span, clip.path.exists() and clip.path.stat().st_size)
        for name, clips in speakers.items()
        for clip in clips
    ]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def decoded(
    speakers: Mapping[str, Sequence[Clip]],
    folder: Path,
    track: Track,
    on_error: Callable[[AudioError], object],
) -> list[list[Floats]]:
    """Each speaker's recordings, as views of a cache in `folder`."""
    samples, index = folder / "samples.f16", folder / "lengths.json"
    if not index.exists():
        lengths: list[list[int]] = []
        with samples.open("wb") as file:
            for clips in track(speakers.values(), "Decoding", len(speakers)):
                lengths.append([])
                for clip in clips:
                    try:
                        sound = read(*clip.source())
                    except AudioError as error:
                        on_error(error)
                        continue
                    if len(sound) >= RATE // 2 and sound.any():
                        file.write((sound / np.abs(sound).max()).astype(np.float16).tobytes())
                        lengths[-1].append(len(sound))
        if sum(map(bool, lengths)) < 2:
            raise CorpusError("training needs at least 2 speakers with usable recordings")
        index.with_suffix(".partial").write_text(json.dumps(lengths))
        index.with_suffix(".partial").replace(index)
    lengths = json.loads(index.read_text())
    ends = np.cumsum([length for own in lengths for length in own])
    pieces = iter(np.split(np.asarray(np.memmap(samples, np.float16, "r")), ends))
    return [[next(pieces) for _ in own] for own in lengths if own]


def sounds_in(folder: Path | None) -> list[Floats]:
    if folder is None:
        return []
    sounds = [sound for path in recordings_in(folder) if (sound := read(path)).any()]
    if not sounds:
        raise CorpusError(f"{folder}: it holds no sounds")
    return sounds
