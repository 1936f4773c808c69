"""export, import and rebuild."""

from pathlib import Path

import click

import timbrel
from timbrel.cli import options
from timbrel.cli.output import say, say_json, track

_file = click.argument("file", type=options.PATH)


def _done(verb: str, count: int, as_json: bool) -> None:
    if as_json:
        say_json({verb: count})
    else:
        say(f"{verb} {count} speaker{'s' * (count != 1)}")


@click.command()
@_file
@options.store
@options.as_json
def export(file: Path, store: str | None, as_json: bool) -> None:
    """Write a store's system and speakers to one file."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("exported", voices.export(file), as_json)


@click.command("import")
@_file
@options.store
@options.force
@options.as_json
def import_(file: Path, store: str | None, force: bool, as_json: bool) -> None:
    """Add an export's speakers to a store, creating it if needed."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("imported", voices.import_(file, force=force), as_json)


@click.command()
@click.option("--system", required=True, metavar="NAME|FILE", help=options.SYSTEM_HELP)
@options.store
@options.as_json
def rebuild(system: str, store: str | None, as_json: bool) -> None:
    """Enrol a --keep-audio store again under another system, all or nothing."""
    with timbrel.Recognizer(store, create=False) as voices:
        _done("rebuilt", voices.rebuild(system, track), as_json)
