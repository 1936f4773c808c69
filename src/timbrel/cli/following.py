"""listen and timeline."""

import os
import queue
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import timbrel
from timbrel.cli import options
from timbrel.cli.output import Outcome, say_json, say_table, warn
from timbrel.cli.voices import show_decision, source
from timbrel.errors import AudioError, InvalidArgumentError, MissingExtraError
from timbrel.files import check_outputs, replacing
from timbrel.settings import TIMELINE_FAR

if TYPE_CHECKING:
    from timbrel.following.listener import Listener, Update

RAW_RATE = 16_000
READ_BYTES = 1 << 14


def _nothing_is_piped() -> bool:
    """Standard input is a terminal, or the null device as under a service manager."""
    return sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _microphone(device: str | None, rate: int | None) -> tuple[int, Iterator[bytes]]:
    try:
        import sounddevice
    except ImportError:
        raise MissingExtraError.naming("microphone") from None
    except OSError:
        raise AudioError("the microphone needs PortAudio: install libportaudio2") from None
    heard: queue.SimpleQueue[bytes] = queue.SimpleQueue()  # so that a slow look loses no sound
    try:
        stream = sounddevice.RawInputStream(
            rate,
            device=int(device) if device and device.isdecimal() else device,
            channels=1,
            dtype="int16",
            callback=lambda data, *_: heard.put(bytes(data)),
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise AudioError(f"cannot open the microphone: {cause}") from None

    def chunks() -> Iterator[bytes]:
        with stream:
            print("listening; Ctrl-C stops", file=sys.stderr)
            while stream.active or not heard.empty():
                with suppress(queue.Empty):
                    yield heard.get(timeout=0.5)

    return round(stream.samplerate), chunks()


def _updates(listener: Listener, chunks: Iterator[bytes]) -> Iterator[Update]:
    with suppress(KeyboardInterrupt):
        for chunk in chunks:
            yield from listener.updates(chunk)
    yield from listener.last_updates()


@click.command()
@click.argument("name", required=False, help="Verify this speaker. Default: identify.")
@click.argument("dash", required=False, metavar="[-]", help="Read standard input.")
@options.count("--rate", None, "Default: 16000, or the microphone's own.", "HZ")
@click.option("--device", metavar="NAME|N", help="A microphone; python -m sounddevice lists them.")
@options.flag("--once", help="Stop at the first accept or reject.")
@options.top(3)
@options.store
@options.far
@options.as_json
def listen(
    name: str | None,
    dash: str | None,
    rate: int | None,
    device: str | None,
    once: bool,
    top: int,
    store: str | None,
    far: float,
    as_json: bool,
) -> None:
    """Decide live, from the microphone or from raw 16-bit mono samples piped in."""
    if dash not in (None, "-"):
        raise InvalidArgumentError(f"{dash}: listen reads no files; pipe it in, or use verify")
    is_piped = "-" in (name, dash) or not (device or _nothing_is_piped())
    outcome, shown = Outcome(), None
    with timbrel.Recognizer(store, far=far, create=False) as voices:
        if is_piped:
            rate, chunks = rate or RAW_RATE, iter(partial(sys.stdin.buffer.read1, READ_BYTES), b"")  # type: ignore[union-attr]
        else:
            rate, chunks = _microphone(device, rate)
        listener = voices.listen(None if name == "-" else name, rate=rate, top=top)
        start = listener.decision
        for update in _updates(listener, chunks):
            if update.decision is not start and update.decision != shown:
                _show_update(update, shown, as_json)
                shown = update.decision
                if shown.decision == "reject":
                    outcome.not_accepted()
                if once and shown.decision != "inconclusive":
                    break
        if shown is None:
            _show_update(update, None, as_json)
    if not shown:
        outcome.not_accepted()
    outcome.exit()


def _show_update(update: Update, before: timbrel.Decision | None, as_json: bool) -> None:
    now = update.decision
    if as_json:
        say_json(update.to_dict())
    elif before is None or (now.speaker, now.reason) != (before.speaker, before.reason):
        show_decision(replace(now, audio=f"{update.seconds:.1f} s"))


@click.command()
@click.argument("audio", help="A file, or - for standard input.")
@options.path("--rttm", "Write the turns as RTTM.")
@options.path("--picture", "Draw them, as .png, .svg or .pdf.")
@options.store
@options.rate("--far", TIMELINE_FAR, "How often a stranger may get a name.")
@options.channel
@options.as_json
def timeline(
    audio: str,
    rttm: Path | None,
    picture: Path | None,
    store: str | None,
    far: float,
    channel: int | None,
    as_json: bool,
) -> None:
    """Which enrolled speaker, or an unknown one, speaks when?"""
    from timbrel.audio.sources import label
    from timbrel.following import formats

    outcome = Outcome(as_json)
    with timbrel.Recognizer(store, create=False) as voices:
        check_outputs([rttm, picture], [Path(audio), Path(voices.location).expanduser()])
        if picture:
            formats.check_picture(picture)
        recording = source(audio)
        try:
            turns = voices.timeline(recording, far=far, channel=channel)
        except AudioError as error:
            outcome.failed(error, audio=label(recording))
            outcome.exit()
    name = os.path.basename(label(recording))
    if rttm:
        with replacing(rttm) as file:
            file.write_text(formats.rttm(turns, os.path.splitext(name)[0]), "utf-8")
    if picture:
        formats.draw(turns, name, picture)
    if not turns:
        warn(f"{label(recording)}: no speech")
    elif as_json:
        for turn in turns:
            say_json(asdict(turn))
    else:
        rows = [(_clock(t.start), _clock(t.end), t.speaker or "(unknown)") for t in turns]
        say_table([("start", "end", "speaker"), *rows])


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
