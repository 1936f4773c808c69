"""The `timbrel` command."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from timbrel.cli import fitting, following, research, serving, stores, voices
from timbrel.cli.output import report_error
from timbrel.errors import TimbrelError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, which hold voiceprints
    rich_markup_mode=None,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    *(voices.enroll, voices.verify, voices.identify, voices.speakers, voices.remove),
    *(following.listen, following.timeline, serving.serve),
    *(stores.export, stores.import_, stores.rebuild),
    *(research.embed, fitting.calibrate, fitting.train),
    *(research.evaluate, research.metrics, research.reproduce, research.download),
)
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("timbrel"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Enrol voices, then ask "is this who they claim to be?" or "who is this?".

    Exit status: 0 all accepted, 1 any not accepted, 2 any error.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="timbrel")
    except TimbrelError as error:
        report_error(error)
        sys.exit(error.exit_status)
    except Exception:
        # Python's own status, 1, would read as "not accepted".
        sys.excepthook(*sys.exc_info())
        sys.exit(TimbrelError.exit_status)
