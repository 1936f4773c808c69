"""Where input lies: on this machine, or at a URL that fsspec reads."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeGuard, cast

from timbrel.errors import InvalidArgumentError, MissingExtraError

_folder = ContextVar("folder", default="")


@contextmanager
def relative_to(folder: str) -> Iterator[None]:
    """For a cluster's worker, whose current folder is not the user's."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def located(path: str | os.PathLike[str]) -> Path:
    """What to open, for a path as the user wrote it."""
    return as_path(path) if is_remote(path) else Path(_folder.get(), path)


def as_path(path: str | os.PathLike[str]) -> Path:
    """Text is never taken for a URL here, so a program that passes its users' text stays local."""
    return path if is_remote(path) else Path(path)


def is_remote(source: Any) -> TypeGuard[Path]:
    """A `UPath`. It is no `Path`, but has the methods of one that reading needs."""
    return hasattr(source, "storage_options") and not isinstance(source, Path)


def is_folder(path: Path) -> bool:
    """`Path.is_dir` fails on a name that is too long."""
    return path.is_dir() if is_remote(path) else os.path.isdir(path)


def inside(folder: Path) -> Iterable[Path]:
    """Nothing, if it cannot be listed. Over HTTP, `glob` gives folders no names."""
    return folder.iterdir() if is_remote(folder) and folder.is_dir() else folder.glob("*")


def parse(text: str) -> Path:
    """A command's argument."""
    if not re.match(r"[a-z][a-z0-9+]+://", text):
        return Path(text)
    try:
        from upath import UPath
    except ImportError:
        raise MissingExtraError.naming("cluster") from None
    try:
        url = UPath(text if text.endswith("://") else text.removesuffix("/"))
        url.fs  # noqa: B018  (a missing driver fails here, by name)
    except (ImportError, ValueError) as error:
        raise InvalidArgumentError(f"{text.partition('://')[0]}://: {error}") from None
    return cast(Path, url)
