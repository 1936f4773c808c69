"""Whether a file ends where its own framing says it should.

FFmpeg reads these containers up to the cut without complaint.
"""

import os
import re
from typing import IO, Literal

UNKNOWN_SIZE = 0x7F00_0000  # from here up, what recorders write when they cannot seek back
LARGEST_OGG_PAGE = 65_307
MATROSKA_SEGMENT = 0x08538067


def is_cut_short(file: IO[bytes]) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(1024)
    match head[:4]:
        case b"RIFF":
            return _sound_chunk_overruns(file, size, b"data", "little")
        case b"FORM":
            return _sound_chunk_overruns(file, size, b"SSND", "big")
        case b"RF64":
            return size < int.from_bytes(head[20:28], "little") < 2**62
        case b"caff":
            return _caf_overruns(file, size)
        case b"OggS":
            return _last_page_is_partial(file, size)
        case b"\x1a\x45\xdf\xa3":
            return _element_overruns(file, size)
        case b"NIST" if b"embedded" not in head:
            fields = dict(re.findall(rb"(\w+) -i (\d{1,18})", head))
            count, width, channels = (
                int(fields.get(name, 0))
                for name in (b"sample_count", b"sample_n_bytes", b"channel_count")
            )
            return len(head) + count * width * channels > size
    return False


def _sound_chunk_overruns(
    file: IO[bytes], size: int, name: bytes, order: Literal["little", "big"]
) -> bool:
    position = 12
    for _ in range(100):  # sound comes after a few chunks of tags
        file.seek(position)
        header = file.read(8)
        length = int.from_bytes(header[4:], order)
        if header[:4] == name:
            # Measured from the start of the file: some writers count the header into the length.
            return length < UNKNOWN_SIZE and length > size
        position += 8 + length + length % 2
    return False


def _caf_overruns(file: IO[bytes], size: int) -> bool:
    position = 8
    while position + 12 <= size:
        file.seek(position + 4)
        length = int.from_bytes(file.read(8), signed=True)
        if length <= 0:  # unknown: the sound runs to the end
            return False
        position += 12 + length
    return position > size


def _last_page_is_partial(file: IO[bytes], size: int) -> bool:
    file.seek(max(0, size - LARGEST_OGG_PAGE))
    tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _element_overruns(file: IO[bytes], size: int) -> bool:
    position = 0
    while position < size:
        file.seek(position)
        header, fields = file.read(16), []
        for _ in ("id", "length"):
            if not header:
                return True
            width = 9 - header[0].bit_length()
            if width > 8:
                return False  # padding, not an element
            all_ones = (1 << 7 * width) - 1
            fields.append(int.from_bytes(header[:width]) & all_ones)
            header, position = header[width:], position + width
        if fields[1] != all_ones:  # all ones: the length is unknown, and the children follow
            position += fields[1]
            if fields[0] == MATROSKA_SEGMENT and fields[1]:
                break
    return position > size
