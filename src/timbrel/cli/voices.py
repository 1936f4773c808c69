"""enroll, verify, identify, speakers and remove."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

import timbrel
from timbrel import places
from timbrel.cli import options
from timbrel.cli.output import Outcome, say, say_json, say_table, track, warn
from timbrel.errors import InvalidArgumentError, TimbrelError, or_error
from timbrel.workers import ALONE, Workers

if TYPE_CHECKING:
    from timbrel import Decision, Enrolment

type Input = str | Path | IO[bytes]


def source(argument: str) -> Input:
    if argument == "-":
        return sys.stdin.buffer
    path = places.parse(argument)
    return path if places.is_remote(path) else argument  # results give a path as it was typed


def sources(arguments: Sequence[str]) -> list[Input]:
    from timbrel.evaluation.folders import recordings_in

    found: list[Input] = []
    for argument in arguments:
        path = places.parse(argument)
        inside = recordings_in(path) if argument not in ("", "-") and places.is_folder(path) else []
        found += inside or [source(argument)]
    return found


def workers_for(inputs: Sequence[Input], jobs: int | None, scheduler: str | None) -> Workers:
    """Only this process can read its pipes."""
    from timbrel.audio.sources import is_stored

    missing = (each for each in inputs if not is_stored(each))
    piped = any(not isinstance(each, str | Path) or os.path.exists(each) for each in missing)
    return ALONE if piped else Workers(jobs, scheduler)


@click.command()
@click.argument("name", required=False, help="The speaker.")
@click.argument("audio", nargs=-1, help=options.AUDIO_HELP)
@click.option("--from", "folder", metavar="DIR", help="Enrol one sub-folder a speaker.")
@options.store
@options.system
@options.keep_audio
@options.force
@options.channel
@options.workers
@options.as_json
def enroll(
    name: str | None,
    audio: Sequence[str],
    folder: str | None,
    store: str | None,
    system: str | None,
    keep_audio: bool,
    force: bool,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Add recordings to a speaker, creating the speaker and the store if needed."""
    from timbrel.evaluation.folders import speaker_folders

    if (folder is None and not audio) or (folder is not None and name is not None):
        raise InvalidArgumentError("give NAME and AUDIO, or --from DIR")
    outcome = Outcome(as_json)
    with timbrel.Recognizer(store, system, keep_audio=keep_audio, create=False) as voices:
        results: Iterable[tuple[str, Enrolment | TimbrelError]]
        if folder is None:
            add = partial(voices.enroll, force=force, channel=channel)
            results = [(name or "", or_error(add, name, sources(audio)))]
        else:
            speakers = speaker_folders(places.parse(folder), outcome.failed)
            workers = Workers(jobs, scheduler)
            results = voices.enroll_many(speakers, force=force, channel=channel, workers=workers)
            results = track(results, "Enrolling", len(speakers))
        for speaker, result in results:
            if isinstance(result, TimbrelError):
                outcome.failed(result, speaker=speaker)
            else:
                _show_enrolment(result, as_json)
    outcome.exit()


def _show_enrolment(result: Enrolment, as_json: bool) -> None:
    if as_json:
        say_json(asdict(result))
        return
    count, again = len(result.added), len(result.already_enrolled)
    say(
        f"{result.speaker}: added {count} recording{'s' * (count != 1)}"
        + (f" ({again} already enrolled)" if again else "")
        + f"; {result.speech_seconds:.1f} s of speech in all"
        + (f"; {result.seconds_wanted:.1f} s more would help" if result.seconds_wanted else "")
    )
    for warning in result.warnings:
        warn(warning)


def _show_each(
    inputs: Sequence[Input], results: Iterable[Decision | TimbrelError], as_json: bool
) -> None:
    from timbrel.audio.sources import label

    outcome = Outcome(as_json)
    for each, result in zip(inputs, track(results, "Listening", len(inputs)), strict=True):
        if isinstance(result, TimbrelError):
            outcome.failed(result, audio=label(each))
            continue
        if not result:
            outcome.not_accepted()
        if as_json:
            say_json(result.to_dict())
        else:
            show_decision(result)
    outcome.exit()


def show_decision(decision: Decision) -> None:
    if decision.threshold is None or decision.decision == "inconclusive":
        verdict: str = "unknown" if decision.decision == "reject" else decision.decision
        say(f"{decision.audio}: {verdict} ({decision.reason})")
    else:
        verdict = (
            decision.decision if decision.candidates is None else decision.speaker or "unknown"
        )
        say(
            f"{decision.audio}: {verdict} (score {decision.score:.2f}, threshold "
            f"{decision.threshold:.2f}{', extrapolated' * decision.extrapolated}, "
            f"{decision.speech_seconds:.1f} s of speech)"
        )
    if len(candidates := decision.candidates or ()) > 1:
        say("  nearest: " + ", ".join(f"{each.speaker} {each.score:.2f}" for each in candidates))


@click.command()
@click.argument("name", help="The claimed speaker.")
@options.recordings
@options.store
@options.far
@options.channel
@options.workers
@options.as_json
def verify(
    name: str,
    audio: Sequence[str],
    store: str | None,
    far: float,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Is each recording NAME's voice?"""
    with timbrel.Recognizer(store, far=far, create=False) as voices:
        workers = workers_for(inputs := sources(audio), jobs, scheduler)
        results = voices.verify_many(name, inputs, channel=channel, workers=workers)
        _show_each(inputs, results, as_json)


@click.command()
@options.recordings
@options.top(3)
@options.store
@options.far
@options.channel
@options.workers
@options.as_json
def identify(
    audio: Sequence[str],
    top: int,
    store: str | None,
    far: float,
    channel: int | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Whose voice is each recording, if anyone's?"""
    with timbrel.Recognizer(store, far=far, create=False) as voices:
        workers = workers_for(inputs := sources(audio), jobs, scheduler)
        results = voices.identify_many(inputs, top, channel=channel, workers=workers)
        _show_each(inputs, results, as_json)


@click.command()
@options.store
@options.flag("--recordings", help="List every recording.")
@options.as_json
def speakers(store: str | None, recordings: bool, as_json: bool) -> None:
    """List everyone enrolled."""
    with timbrel.Recognizer(store, create=False) as voices:
        everyone = voices.speakers()
    if as_json:
        for speaker in everyone:
            say_json(asdict(speaker))
    elif recordings:
        rows = [
            (speaker.speaker, each.id, f"{each.speech_seconds:.1f} s", each.band, each.audio)
            for speaker in everyone
            for each in speaker.recordings
        ]
        say_table([("speaker", "id", "speech", "band", "audio"), *rows])
    else:
        totals = [
            (s.speaker, str(len(s.recordings)), f"{s.speech_seconds:.1f} s") for s in everyone
        ]
        say_table([("speaker", "recordings", "speech"), *totals])


@click.command()
@click.argument("name")
@click.option("--recording", metavar="ID|PATH", help="Only this one; see speakers --recordings.")
@options.store
@options.as_json
def remove(name: str, recording: str | None, store: str | None, as_json: bool) -> None:
    """Erase a speaker, or one of their recordings."""
    with timbrel.Recognizer(store, create=False) as voices:
        voices.remove(name, recording)
    if as_json:
        say_json({"speaker": name, "recording": recording, "removed": True})
    else:
        say(f"{name}: removed {recording or 'with all recordings'}")
