"""Results go to standard output; errors, warnings and progress to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from timbrel.errors import TimbrelError

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _one_line(text: str) -> str:
    """A file's name must not break the line or steer the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    print(_one_line(text), flush=True)


def say_json(fields: Mapping[str, Any]) -> None:
    print(json.dumps(fields, allow_nan=False), flush=True)


def warn(text: str) -> None:
    print(f"warning: {_one_line(text)}", file=sys.stderr)


def report_error(error: TimbrelError) -> None:
    print(f"error: {_one_line(str(error))}", file=sys.stderr)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Never wrapped or cut, whatever the terminal's width."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if total < 2 or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    # No thread redraws it, since worker processes are forked while it shows.
    bar = Progress(
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        task, drawn = bar.add_task(description, total=total), time.monotonic()
        for item in items:
            yield item
            bar.advance(task)
            if time.monotonic() > drawn + 0.1:
                bar.refresh()
                drawn = time.monotonic()


class Outcome:
    """The exit status of a command that goes on after a failure."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json, self._status = as_json, 0

    def not_accepted(self) -> None:
        self._status = max(self._status, 1)

    def failed(self, error: TimbrelError, **about: str) -> None:
        self._status = error.exit_status
        if self._as_json:
            say_json({**about, "error": {"code": error.code, "message": str(error)}})
        else:
            report_error(error)

    def exit(self) -> NoReturn:
        sys.exit(self._status)
