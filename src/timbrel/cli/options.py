"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from timbrel.settings import DEFAULT_FAR

PATH = click.Path(readable=False, path_type=Path)  # whoever opens it names what is wrong
AUDIO_HELP = "Audio files, folders of them, or - for standard input."
SYSTEM_HELP = (
    "timbrel (the default), eigenspace, mar, gmm, hmm, mar+hmm, campplus, a saved file, "
    "or a speaker model's .onnx file (a path, or hf://OWNER/REPO/FILE). "
    "Settings follow a colon: mar:order=3,distance=slr."
)

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _rate(text: str) -> float:
    try:
        number = float(str(text).strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise click.BadParameter(f"expected a rate such as 0.01 or 1%, got {text!r}") from None
    return number / 100 if "%" in str(text) else number


def rate(name: str, default: float, help: str) -> Decorator:
    return click.option(name, type=_rate, default=default, metavar="RATE", help=help)


def count(name: str, default: int | None, help: str, metavar: str = "N") -> Decorator:
    return click.option(name, type=click.IntRange(1), default=default, metavar=metavar, help=help)


def path(name: str, help: str, metavar: str = "FILE") -> Decorator:
    return click.option(name, type=PATH, metavar=metavar, help=help)


def paths(name: str, metavar: str, help: str) -> Decorator:
    return click.argument(name, nargs=-1, required=True, type=PATH, metavar=metavar, help=help)


def output(default: str | None, help: str, metavar: str = "FILE") -> Decorator:
    return click.option("--output", "-o", type=PATH, default=default, metavar=metavar, help=help)


def top(default: int) -> Decorator:
    return count("--top", default, "How many of the best candidates count.", "K")


def flag(*names: str, help: str) -> Decorator:
    return click.option(*names, is_flag=True, help=help)


recordings = click.argument("audio", nargs=-1, required=True, help=AUDIO_HELP)
store = click.option(
    "--store",
    metavar="PATH|URL",
    help="A file or a PostgreSQL URL. Default: TIMBREL_STORE, or a file in your data folder.",
)
system = click.option("--system", metavar="NAME|FILE", help=SYSTEM_HELP)
as_json = flag("--json", "as_json", help="Print one JSON object a line.")
far = rate("--far", DEFAULT_FAR, "The false-accept rate to hold: 0.01 or 1%.")
channel = count("--channel", None, "Use this channel alone; 1 is the left.")
force = flag("--force", help="Add a voice even if it is clearly someone else's.")
keep_audio = flag("--keep-audio", help="Make a new store keep the audio, for rebuild.")


def workers(command: Callable[..., Any]) -> Callable[..., Any]:
    jobs = count("--jobs", None, "Processes to use. Default: one for each core.")
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Do the work on this Dask scheduler's workers."
    )
    return jobs(scheduler(command))
