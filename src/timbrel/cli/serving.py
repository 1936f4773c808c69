"""serve."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Annotated

from typer import Option

import timbrel
from timbrel.cli import options
from timbrel.cli.output import say, warn
from timbrel.errors import MissingExtraError
from timbrel.server.settings import Settings
from timbrel.settings import DEFAULT_FAR


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: Annotated[int, Option(min=1, metavar="N", help="Processes; one a core.")] = 1,
    store: options.Store = None,
    system: options.System = None,
    keep_audio: options.KeepAudio = False,
    far: options.Far = DEFAULT_FAR,
    upload_mb: Annotated[float, Option(min=0.01, help="The largest upload.")] = Settings.upload_mb,
    minutes: Annotated[
        float, Option(min=0.01, max=1440, help="The longest recording or stream.")
    ] = Settings.minutes,
    attempts: Annotated[
        int, Option(min=1, help="Failures that a speaker may have in 15 minutes.")
    ] = Settings.attempts,
    requests: Annotated[
        int, Option(min=1, help="Requests that a process takes at once.")
    ] = Settings.requests,
    streams: Annotated[
        int, Option(min=1, help="Live streams that a process takes at once.")
    ] = Settings.streams,
    new_tokens: Annotated[bool, Option("--new-tokens", help="Replace both tokens.")] = False,
) -> None:
    """Run the HTTP service and its page, creating the store if needed."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart", "websockets"))):
        raise MissingExtraError.naming("server")
    import ipaddress

    from timbrel.server import running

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
        settings = Settings(store, far, upload_mb, minutes, attempts, requests, streams)
        running.run(settings, bound, workers)
