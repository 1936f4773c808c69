"""A store as one portable file.

After a signature come archives, each behind its length: a header with the system, then a speaker
at a time. So memory does not grow with the store, and every part has a checksum.
"""

import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from timbrel.archive import Archive
from timbrel.errors import ModelError, StoreError
from timbrel.extractor import Recording
from timbrel.features.quality import Quality
from timbrel.files import replacing
from timbrel.store.reading import Entry, Reader
from timbrel.system import System

SIGNATURE = b"timbrel export\n"
_ARCHIVE = Archive({})


class Export(NamedTuple):
    system: System
    keep_audio: bool
    speakers: Iterator[tuple[str, list[Entry]]]


def write_export(reader: Reader, path: str | os.PathLike[str]) -> int:
    names = sorted(reader.names())
    with replacing(path) as partial, partial.open("wb") as file:

        def write(*values: object) -> None:
            data = _ARCHIVE.dump(values)
            file.write(len(data).to_bytes(8) + data)

        file.write(SIGNATURE)
        write(reader.system_bytes(), reader.state.keep_audio, len(names))
        for name in names:
            write(name, tuple(reader.entries(name, with_audio=True)))
    return len(names)


def read_export(file: IO[bytes], label: str) -> Export:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)

    def read() -> Any:
        length = int.from_bytes(file.read(8))
        if not 0 < length <= size - file.tell():
            raise ModelError("it is truncated")
        return _ARCHIVE.load(file.read(length))

    def speakers(count: int) -> Iterator[tuple[str, list[Entry]]]:
        try:
            for _ in range(count):
                name, entries = read()
                yield (
                    name,
                    [
                        Entry(
                            digest, text, Recording(statistics, Quality(*quality)), channel, audio
                        )
                        for digest, text, (statistics, quality), channel, audio in entries
                    ],
                )
        except (ModelError, TypeError, ValueError) as error:
            raise StoreError(f"{label}: cannot import: {error}") from None

    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise StoreError(f"{label}: it was not written by timbrel export")
    try:
        system, keep_audio, count = read()
        return Export(System.from_bytes(system), bool(keep_audio), speakers(count))
    except (ModelError, TypeError, ValueError) as error:
        raise StoreError(f"{label}: cannot import: {error}") from None
