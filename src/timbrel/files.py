"""Writing a file so that a failure leaves what was there before."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from timbrel.errors import InvalidArgumentError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file that becomes `path` on success. Only its owner can read it."""
    target = Path(os.path.realpath(path))
    check_writable(path)
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
            yield Path(path)
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".timbrel-") as folder:
            partial = Path(folder, target.name)
            partial.touch(0o600)
            yield partial
            partial.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidArgumentError(f"{path}: cannot write: {error.strerror}") from None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail before a long job, not after it."""
    folder = Path(path).absolute().parent
    if os.path.isdir(path):
        raise InvalidArgumentError(f"{path}: cannot write: it is a folder")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise InvalidArgumentError(f"{path}: cannot write: {folder} is missing or read-only")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        check_writable(path)
        if os.path.realpath(path) in taken:
            raise InvalidArgumentError(f"{path}: it is given twice, and would be overwritten")
        taken.add(os.path.realpath(path))
