"""Audio files of any everyday format, read by content, in blocks."""

from collections.abc import Iterator
from typing import IO

import av
import numpy as np

from timbrel.audio.framing import is_cut_short
from timbrel.audio.samples import BLOCK_SAMPLES, Audio, check_duration, check_format, full_scale
from timbrel.errors import AudioError

# Without the two lists, a text playlist named .wav makes FFmpeg read other files.
OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": "wav,w64,flac,mp3,mov,aac,ogg,matroska,asf,amr,aiff,caf,nistsphere,gsm,"
    "au,avi,wv,ac3,eac3,mpegts,flv",
    "max_probe_packets": "1",
}
SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "flt": "f4", "dbl": "f8"}
CUT_SHORT = "the file is truncated"


class _Nameless:
    """A file without its name, so that FFmpeg goes by content alone."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except OSError, ValueError:  # a damaged header points before the start
            return -1


def decode(file: IO[bytes]) -> Iterator[Audio]:
    """The first audio stream of a seekable file."""
    if is_cut_short(file):
        raise AudioError(CUT_SHORT)
    if not file.seek(0, 2):
        raise AudioError("the file is empty")
    file.seek(0)
    head = file.read(36)
    if head.startswith(b"\x93NUMPY"):
        raise AudioError("it holds an array; features need a system like 'mar:features=16'")
    if head.startswith(b"RF64") and not any(head[28:]):
        raise AudioError("it is RF64 with no length, as written to a pipe; save it as a file")
    file.seek(0)
    try:
        container = av.open(_Nameless(file), "r", options=OPTIONS)
    except av.FFmpegError:
        raise AudioError("not a known audio format, or truncated or damaged") from None
    with container:
        if not container.streams.audio:
            raise AudioError("the file has no audio stream")
        stream = container.streams.audio[0]
        promised = _promised_seconds(container.format.name, stream)
        check_duration(promised)
        seconds, samples = 0.0, 0
        for block in _blocks(_frames(container, stream)):
            seconds, samples = seconds + block.seconds, samples + block.samples.size
            check_duration(seconds, samples)
            yield block
    if not seconds:
        raise AudioError("the file holds no samples")
    if seconds < promised - 0.25:  # codecs pad and trim a little
        raise AudioError(f"{CUT_SHORT}: it holds {seconds:.1f} s of {promised:.1f} s")


def _promised_seconds(format_name: str, stream: av.AudioStream) -> float:
    """The length in the header, for formats that state it; others leave FFmpeg to guess."""
    # An MP3 has a start time only if it has a Xing header, which also gives its length.
    stated = format_name == "flac" or (format_name == "mp3" and bool(stream.start_time))
    if stated and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0.0


def _frames(
    container: av.container.InputContainer, stream: av.AudioStream
) -> Iterator[av.AudioFrame]:
    if stream.codec_context is None:
        raise AudioError("its audio codec is not supported")
    stream.codec_context.thread_count = 1  # starting threads costs more than they save
    count = 0
    try:
        for packet in container.demux(stream):
            count += 1
            yield from packet.decode()
    except av.FFmpegError:
        raise AudioError("the file is truncated or damaged part-way through") from None
    if "mov" in container.format.name and count < stream.frames * 0.98:
        raise AudioError(CUT_SHORT)


def _blocks(frames: Iterator[av.AudioFrame]) -> Iterator[Audio]:
    first = next(frames, None)
    if first is None:
        return
    rate, channels, form = first.sample_rate, first.layout.nb_channels, first.format
    check_format(rate, channels)
    if form.packed.name not in SAMPLE_TYPES:
        raise AudioError(f"its sample format, {form.name}, is not supported")
    planes = [bytearray() for _ in range(channels if form.is_planar else 1)]
    stride = form.bytes * channels // len(planes)

    def flush() -> Audio:
        flat = np.frombuffer(b"".join(planes), SAMPLE_TYPES[form.packed.name])
        samples = flat.reshape(channels, -1) if form.is_planar else flat.reshape(-1, channels).T
        for plane in planes:
            plane.clear()
        return Audio.channels_first(full_scale(samples), rate)

    frame: av.AudioFrame | None = first
    while frame is not None:
        if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
            raise AudioError("its rate or channel count changes part-way through")
        length = frame.samples * stride
        for plane, data in zip(planes, frame.planes, strict=True):
            plane += memoryview(data)[:length]
        if len(planes[0]) // stride * channels >= BLOCK_SAMPLES:
            yield flush()
        frame = next(frames, None)
    if planes[0]:
        yield flush()
