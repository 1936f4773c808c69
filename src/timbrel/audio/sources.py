"""Paths, bytes, file objects and arrays, all brought to 16 kHz mono."""

import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import soxr

from timbrel.arrays import Floats
from timbrel.audio.channels import one_channel
from timbrel.audio.decoding import decode
from timbrel.audio.samples import BLOCK_SAMPLES, RATE, Audio, check_duration
from timbrel.errors import AudioError, InvalidArgumentError
from timbrel.places import is_remote, located

type File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def label(source: object) -> str:
    """What to call a source in results and errors."""
    if is_remote(source):  # without any password or signed query
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", str(source))
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if isinstance(name, str | os.PathLike):
        # A file name that is not valid UTF-8 must still print and store.
        return os.fsencode(name).decode(errors="replace")
    return f"<{type(source).__name__}>"


def is_stored(source: object) -> bool:
    """Whether it names a file, which any process can read, and read again."""
    return is_remote(source) or (isinstance(source, str | os.PathLike) and os.path.isfile(source))


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the source's name in front of any error in reading it."""
    try:
        yield
    except AudioError as error:
        raise type(error)(f"{label(source)}: {error}") from None
    except OSError as error:
        raise AudioError(f"{label(source)}: {(error.strerror or str(error)).lower()}") from None


@contextmanager
def opened(source: File) -> Iterator[IO[bytes]]:
    """The source as a seekable file, at its start."""
    with ExitStack() as stack:
        file: IO[bytes]
        if isinstance(source, bytes | bytearray | memoryview):
            file = io.BytesIO(source)
        elif is_remote(source):
            file = stack.enter_context(_fetched(source))
        elif isinstance(source, str | os.PathLike):
            file = stack.enter_context(located(source).open("rb"))
        elif isinstance(source, io.TextIOBase):
            raise AudioError("the file is open as text; open it with mode 'rb'")
        elif hasattr(source, "read"):
            file = source
        else:
            raise InvalidArgumentError(
                f"expected a path, bytes, a file or Audio(samples, rate), got "
                f"{type(source).__name__}; an array of samples needs its rate"
            )
        if not (hasattr(file, "seekable") and file.seekable()):
            file = stack.enter_context(_spooled(file))
        file.seek(0)
        yield file


def _spooled(pipe: IO[bytes]) -> IO[bytes]:
    file = SpooledTemporaryFile(64 << 20)  # noqa: SIM115
    shutil.copyfileobj(pipe, file)
    return file


def _fetched(url: Path) -> IO[bytes]:
    """In one pass, since a decoder's every seek would be a request."""
    try:
        with url.open("rb") as remote:
            return _spooled(remote)
    except Exception as error:  # the drivers' errors share no base class, and may quote a password
        raise AudioError(f"cannot fetch it ({type(error).__name__})") from None


def stream(source: File | Audio, channel: int | None = None) -> Iterator[Floats]:
    """Blocks of 16 kHz mono samples, in memory that does not grow with the recording."""
    if isinstance(source, Audio):
        yield from _resampled(one_channel(_split(source), channel))
    else:
        with opened(source) as file:
            yield from _resampled(one_channel(decode(file), channel))


def read(source: File | Audio, channel: int | None = None) -> Floats:
    """A whole recording as 16 kHz mono samples."""
    with naming(source):
        return np.concatenate([np.zeros(0, np.float32), *stream(source, channel)])


def _split(audio: Audio) -> Iterator[Audio]:
    check_duration(audio.seconds)
    length = BLOCK_SAMPLES // len(audio.samples)
    for start in range(0, audio.samples.shape[1], length):
        yield Audio.channels_first(audio.samples[:, start : start + length], audio.rate)


def _resampled(blocks: Iterable[Audio]) -> Iterator[Floats]:
    resampler = None
    for block in blocks:
        if block.rate == RATE:
            yield block.samples[0]
        else:
            resampler = resampler or soxr.ResampleStream(block.rate, RATE, 1)
            yield resampler.resample_chunk(block.samples[0])
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
