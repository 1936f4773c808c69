"""export, import and rebuild."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import timbrel
from timbrel.cli import options
from timbrel.cli.output import say, say_json, track

File = Annotated[Path, Argument(metavar="FILE")]


def _done(verb: str, count: int, as_json: bool) -> None:
    if as_json:
        say_json({verb: count})
    else:
        say(f"{verb} {count} speaker{'s' * (count != 1)}")


def export(file: File, store: options.Store = None, as_json: options.Json = False) -> None:
    """Write a store's system and speakers to one file."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("exported", voices.export(file), as_json)


def import_(
    file: File,
    store: options.Store = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Add an export's speakers to a store, creating it if needed."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("imported", voices.import_(file, force=force), as_json)


def rebuild(
    system: Annotated[str, Option(metavar="NAME|FILE", help=options.SYSTEM_HELP)],
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Enrol a --keep-audio store again under another system, all or nothing."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("rebuilt", voices.rebuild(system, track), as_json)
