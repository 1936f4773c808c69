"""embed, evaluate, metrics, reproduce and download."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel import places
from timbrel.cli import options
from timbrel.cli.output import Outcome, say, say_json, say_table, track, warn
from timbrel.cli.voices import sources, workers_for
from timbrel.errors import InvalidArgumentError, TimbrelError, or_error
from timbrel.files import check_outputs, check_writable, replacing
from timbrel.workers import Workers

if TYPE_CHECKING:
    from timbrel.evaluation.evaluate import Evaluation
    from timbrel.evaluation.scoring import Normalisation

_corpus = click.argument(
    "folder",
    metavar="DIR",
    help="enroll/, test/ and optionally strangers/; one folder a speaker; or Kaldi data.",
)
_trials = options.path("--trials", "A VoxCeleb or Kaldi trial list.")
_report = options.path("--report", "Write an HTML report with plots.")
_prior = options.rate("--prior", 0.01, "The target prior of the DCF.")


def _show(evaluation: Evaluation, report: Path | None, as_json: bool) -> None:
    outcome = Outcome()
    for error in evaluation.errors:
        outcome.failed(error)
    for warning in evaluation.warnings:
        warn(warning)
    if as_json:
        for fields in evaluation.to_dicts():
            say_json(fields)
    else:
        say(evaluation.caption())
        say_table(evaluation.table())
    if report:
        from timbrel.evaluation.report import write_report

        write_report(evaluation, report)
    outcome.exit()


@click.command()
@options.recordings
@options.output("embeddings.npy", "Gets a row for each recording.")
@options.system
@options.channel
@options.workers
@options.as_json
def embed(
    audio: Sequence[str],
    output: Path,
    system: str | None,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Write speaker embeddings as one .npy array, and print which row is whose."""
    import numpy as np

    from timbrel.audio.sources import label
    from timbrel.catalogue import DEFAULT

    if output.suffix != ".npy":
        raise InvalidArgumentError(f"{output}: the output's name must end in .npy")
    check_writable(output)
    loaded, outcome = timbrel.load_system(system or DEFAULT), Outcome(as_json)
    rows = []
    workers = workers_for(inputs := sources(audio), jobs, scheduler)
    results = workers.map(partial(or_error, partial(loaded.embed, channel=channel)), inputs)
    for source, result in zip(inputs, track(results, "Embedding", len(inputs)), strict=True):
        if isinstance(result, TimbrelError):
            outcome.failed(result, audio=label(source))
            continue
        rows.append(result)
        if as_json:
            say_json({"audio": label(source), "row": len(rows) - 1})
        else:
            say(f"{len(rows) - 1} {label(source)}")
    if rows:
        with replacing(output) as temporary, temporary.open("wb") as file:
            np.save(file, rows)
    outcome.exit()


@click.command()
@_corpus
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME|FILE",
    help=f"{options.SYSTEM_HELP} Repeat it to compare systems.",
)
@_trials
@options.path("--scores", "Write every score as TSV.")
@_report
@click.option(
    "--normalisation",
    "--normalization",
    type=click.Choice(["calibrated", "none", "best-other", "posterior", "cohort"]),
    default="calibrated",
    help="What is made of raw scores.",
)
@options.far
@options.top(5)
@_prior
@options.channel
@options.workers
@options.as_json
def evaluate(
    folder: str,
    systems: Sequence[str],
    trials: Path | None,
    scores: Path | None,
    report: Path | None,
    normalisation: Normalisation,
    far: float,
    top: int,
    prior: float,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Measure error rates on labelled speech. Needs no store."""
    from timbrel.evaluation.evaluate import evaluate as run
    from timbrel.evaluation.lists import write_scores

    if scores and len(systems) > 1:
        raise InvalidArgumentError("--scores holds one system's scores; give one --system")
    check_outputs([scores, report], [trials])
    evaluation = run(
        places.parse(folder),
        *systems,
        trials=trials,
        far=far,
        normalisation=normalisation,
        top=top,
        prior=prior,
        channel=channel,
        workers=Workers(jobs, scheduler),
        track=track,
    )
    if scores:
        write_scores(evaluation.scored[0], scores)
    _show(evaluation, report, as_json)


@click.command()
@options.paths("files", "SCORES...", "Higher means more alike.")
@_trials
@_report
@options.top(5)
@_prior
@options.as_json
def metrics(
    files: Sequence[Path],
    trials: Path | None,
    report: Path | None,
    top: int,
    prior: float,
    as_json: bool,
) -> None:
    """Measure anyone's score files."""
    from timbrel.evaluation.evaluate import metrics as run

    check_outputs([report], [trials, *files])
    _show(run(*files, trials=trials, top=top, prior=prior), report, as_json)


@click.command()
@_corpus
@options.output(".", "Where the HTML and JSON go.", "DIR")
@options.channel
@options.workers
@options.as_json
def reproduce(
    folder: str,
    output: Path,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Run every table and figure of the two papers on labelled speech."""
    from timbrel.reproduction.reproduce import reproduce as run

    outcome = Outcome()
    result = run(
        places.parse(folder),
        output,
        channel=channel,
        workers=Workers(jobs, scheduler),
        track=track,
        on_error=outcome.failed,
    )
    for warning in result.warnings:
        warn(warning)
    if as_json:
        say_json(result.to_dict())
    else:
        say_table([(claim.verdict, claim.text) for claim in result.claims()])
        say(f"wrote {output / 'reproduction.html'} and {output / 'reproduction.json'}")
    outcome.exit()


@click.command()
@click.argument("folder", type=options.PATH, metavar="DIR", help="A new folder for the clips.")
@click.option("--mirror", metavar="URL", help="Another copy of OpenSLR's resource 12.")
def download(folder: Path, mirror: str | None) -> None:
    """Fetch LibriSpeech's dev sets (650 MB) and cut the clips behind our figures."""
    from timbrel.evaluation.librispeech import OPENSLR, fetch_and_cut

    count = fetch_and_cut(folder, mirror or OPENSLR, track=track)
    say(f"wrote {count} clips to {folder}")
