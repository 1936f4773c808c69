"""calibrate and train."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli import options
from timbrel.cli.output import Outcome, say, say_json, track
from timbrel.errors import InvalidArgumentError, MissingExtraError
from timbrel.files import check_writable

if TYPE_CHECKING:
    from timbrel import System


def _show(system: System, place: object, as_json: bool) -> None:
    rates = {
        bands: scorer.calibration.tail.lowest_rate
        for bands, scorer in system.scorers.items()
        if scorer.calibration
    }
    if as_json:
        say_json({"system": system.name, "saved": str(place), "lowest_measured_rate": rates})
        return
    say(f"saved {system.name} to {place}")
    for bands, rate in rates.items():
        say(f"  {bands} band: false accepts measured down to {rate * 100:.2g}%")
    if not rates:
        say("  it accepts no one until timbrel calibrate has run on other speakers")


@click.command()
@options.paths("folders", "DIR...", "Labelled speech; impostors pair within a DIR.")
@options.store
@options.system
@options.output(None, "Save a system, not a store.")
@options.as_json
def calibrate(
    folders: Sequence[Path],
    store: str | None,
    system: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Refit the cohort and calibration of a store, or of a system, to your recordings."""
    from timbrel.catalogue import DEFAULT

    outcome = Outcome(as_json)
    if output:
        check_writable(output)
        if store:
            with timbrel.Recognizer(store, system, create=False) as voices:
                voices.speakers(limit=0)
                base = voices.system
        else:
            base = timbrel.load_system(system or DEFAULT)
        fitted = timbrel.calibrate(base, *folders, track=track, on_error=outcome.failed)
        fitted.save(output)
    elif system and not store:
        raise InvalidArgumentError("give --output FILE for the calibrated system, or --store")
    else:
        with timbrel.Recognizer(store, system, create=False) as voices:
            voices.speakers(limit=0)  # a missing store fails now, not after the fit
            fitted = timbrel.calibrate(
                voices.system, *folders, track=track, on_error=outcome.failed
            )
            voices.recalibrate(fitted)
    _show(fitted, output or "the store", as_json)
    outcome.exit()


@click.command()
@click.argument(
    "folder", type=options.PATH, metavar="DIR", help="One folder a speaker, or Kaldi data."
)
@options.output("trained.timbrel", "Where the system goes.")
@options.count("--steps", None, "Batches of 64 clips. Default: by the amount of speech.")
@options.path("--noise", "Noises to mix in.", "DIR")
@options.path("--rooms", "Room impulse responses.", "DIR")
@click.option(
    "--hold-out/--no-hold-out",
    default=True,
    help="Keep a fifth of the speakers out of training, and calibrate on them.",
)
@options.as_json
def train(
    folder: Path,
    output: Path,
    steps: int | None,
    noise: Path | None,
    rooms: Path | None,
    hold_out: bool,
    as_json: bool,
) -> None:
    """Fit a system like the default one to labelled speech. Run it again to resume."""
    if not all(map(find_spec, ("torch", "onnx"))):
        raise MissingExtraError.naming("train")
    from timbrel.training.train import train as run

    outcome = Outcome(as_json)
    system = run(
        folder,
        output,
        steps=steps,
        noise=noise,
        rooms=rooms,
        hold_out=hold_out,
        track=track,
        on_error=outcome.failed,
    )
    _show(system, output, as_json)
    outcome.exit()
