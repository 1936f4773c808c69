"""LibriSpeech's dev sets (Panayotov et al., 2015; CC BY 4.0), cut into clips."""

import io
import re
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import av
import numpy as np
import pooch

from timbrel.audio.samples import RATE
from timbrel.audio.sources import read
from timbrel.errors import CorpusError
from timbrel.progress import Track, silently

OPENSLR = "https://www.openslr.org/resources/12/"
ARCHIVES = {
    "dev-clean.tar.gz": "md5:42e2234ba48799c1f50f24a7926300a1",
    "dev-other.tar.gz": "md5:c8d0bcc9cca99d4f8b62fcc847357931",
}
CLIP = 4 * RATE
ENROLMENT_CLIPS = 10
MOST_TEST_CLIPS, FEWEST_TEST_CLIPS = 15, 5
STRANGER_CLIPS = 5

_UTTERANCE = re.compile(r"(\d+-\d+-\d+)\.flac")
type Cut = tuple[str, int]  # an utterance, and which 4 s of it


def _in_turn(queues: Iterable[Sequence[Cut]]) -> Iterator[Cut]:
    return filter(None, chain.from_iterable(zip_longest(*queues)))


def choose_clips(lengths: Mapping[str, int]) -> dict[Cut, str]:
    """Where in the corpus each chosen clip goes, from the utterances' lengths in samples."""
    speakers: dict[str, dict[str, list[list[Cut]]]] = {}
    for utterance in sorted(lengths):
        speaker, chapter, _ = utterance.split("-")
        cuts = [(utterance, k) for k in range(lengths[utterance] // CLIP)]
        speakers.setdefault(speaker, {}).setdefault(chapter, []).append(cuts)
    chosen: dict[Cut, str] = {}
    for utterances in speakers.values():
        chapters = [list(_in_turn(cuts)) for cuts in utterances.values()]
        first = next((clips for clips in chapters if len(clips) >= ENROLMENT_CLIPS), [])
        test = list(islice(_in_turn(c for c in chapters if c is not first), MOST_TEST_CLIPS))
        if first and len(test) >= FEWEST_TEST_CLIPS:
            chosen |= dict.fromkeys(first[:ENROLMENT_CLIPS], "enroll") | dict.fromkeys(test, "test")
        else:
            chosen |= dict.fromkeys(max(chapters, key=len)[:STRANGER_CLIPS], "strangers")
    return chosen


def _utterances(archives: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    """Read as a stream: nothing is unpacked under a name that the archive chose."""
    for path in archives:
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                found = _UTTERANCE.fullmatch(member.name.rpartition("/")[2])
                if found and member.isfile() and (file := archive.extractfile(member)):
                    yield found[1], file.read()


def _length(flac: bytes) -> int:
    with av.open(io.BytesIO(flac), "r", format="flac") as container:
        return container.streams.audio[0].duration or 0


def write_flac(path: Path, samples: np.typing.NDArray[np.int16]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w", format="flac") as container:
        stream = container.add_stream("flac", RATE, layout="mono", format="s16")
        frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


def _fetch(url: str, checksum: str) -> Path:
    pooch.get_logger().setLevel("INFO" if sys.stderr.isatty() else "WARNING")
    try:
        return Path(pooch.retrieve(url, checksum, path=pooch.os_cache("timbrel")))
    except OSError as error:
        raise CorpusError(f"{url}: cannot download it: {error}") from None
    except ValueError as error:
        cause = "it does not match the published checksum" if "hash" in str(error) else error
        raise CorpusError(f"{url}: {cause}") from None


def fetch_and_cut(
    folder: Path,
    base_url: str = OPENSLR,
    track: Track = silently,
) -> int:
    """Write enroll/, test/ and strangers/ into a new folder, whole or not at all."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CorpusError(f"{folder}: it already exists; give a new or empty folder")
    paths = [_fetch(f"{base_url.rstrip('/')}/{name}", md5) for name, md5 in ARCHIVES.items()]
    lengths = {utterance: _length(flac) for utterance, flac in _utterances(paths)}
    chosen = choose_clips(lengths)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
            for utterance, flac in track(_utterances(paths), "Cutting", len(lengths)):
                wanted = [k for k in range(lengths[utterance] // CLIP) if (utterance, k) in chosen]
                samples = (read(flac) * 2**15 if wanted else np.zeros(0)).astype(np.int16)
                for k in wanted:
                    place = Path(partial, chosen[utterance, k], utterance.split("-")[0])
                    write_flac(place / f"{utterance}-{k}.flac", samples[k * CLIP :][:CLIP])
            for part in list(Path(partial).iterdir()):
                part.rename(folder / part.name)
    except OSError as error:
        raise CorpusError(f"{folder}: cannot write: {error.strerror}") from None
    return len(chosen)
