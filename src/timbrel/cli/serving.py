"""serve."""

from importlib.util import find_spec
from typing import Any

import click

import timbrel
from timbrel.cli import options
from timbrel.cli.output import say, warn
from timbrel.errors import MissingExtraError
from timbrel.server.settings import Settings


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 takes a free one."
)
@options.count("--workers", 1, "Processes; one a core.")
@options.store
@options.system
@options.keep_audio
@options.far
@click.option("--upload-mb", type=float, default=Settings.upload_mb, help="The largest upload.")
@click.option(
    "--minutes", type=float, default=Settings.minutes, help="The longest recording or stream."
)
@options.count("--attempts", Settings.attempts, "Failures that a speaker may have in 15 minutes.")
@options.count("--requests", Settings.requests, "Requests that a process takes at once.")
@options.count("--streams", Settings.streams, "Live streams that a process takes at once.")
@options.flag("--new-tokens", help="Replace both tokens.")
def serve(
    host: str,
    port: int,
    workers: int,
    store: str | None,
    system: str | None,
    keep_audio: bool,
    far: float,
    new_tokens: bool,
    **limits: Any,
) -> None:
    """Run the HTTP service and its page, creating the store if needed."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart", "websockets"))):
        raise MissingExtraError.naming("server")
    import ipaddress

    from timbrel.server import running

    settings = Settings(store, far, **limits)
    with running.listening(host, port) as bound:
        timbrel.Recognizer(store, system, far=far, keep_audio=keep_audio).close()
        tokens = running.make_tokens(store, replace=new_tokens)
        for role, token in tokens.items():
            say(f"{role} token: {token}")
        say(
            "Keep these: they are not shown again."
            if tokens
            else "The store has its tokens; --new-tokens replaces them."
        )
        address, port = bound.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            warn("other machines can reach this, and it has no TLS: put it behind a proxy that has")
        say(f"serving at http://{f'[{address}]' if ':' in address else address}:{port}")
        running.run(settings, bound, workers)
