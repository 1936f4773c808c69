"""Starting the service's processes."""

import json
import os
import socket
from contextlib import closing, suppress
from dataclasses import asdict

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from timbrel.errors import InvalidArgumentError
from timbrel.server.app import create_app
from timbrel.server.live import LARGEST_MESSAGE
from timbrel.server.settings import Settings
from timbrel.store.access import Access, Role
from timbrel.store.store import Store

SETTINGS_VARIABLE = "TIMBREL_SERVE_SETTINGS"  # how they reach each worker process


def app_from_environment() -> FastAPI:
    return create_app(Settings(**json.loads(os.environ[SETTINGS_VARIABLE])))


def make_tokens(location: str | None, *, replace: bool = False) -> dict[Role, str]:
    """Those that the store did not have."""
    with closing(Store(location)) as store:
        store.require()
        return Access(store.database).make_tokens(replace=replace)


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InvalidArgumentError(f"cannot listen on {host}:{port}: {cause.lower()}") from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return bound


def run(settings: Settings, bound: socket.socket, workers: int) -> None:
    os.environ[SETTINGS_VARIABLE] = json.dumps(asdict(settings))
    config = uvicorn.Config(
        f"{__name__}:{app_from_environment.__name__}",
        factory=True,
        workers=workers,
        log_level="warning",
        access_log=False,  # queries hold names
        server_header=False,
        ws_max_size=LARGEST_MESSAGE,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=10,
    )
    if workers > 1:
        Multiprocess(config, sockets=[bound]).run()
    else:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([bound])
