"""Audio from a request: its whole body, or the files of a form. Never a path or a URL."""

import asyncio
import io
from typing import IO, Any

from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from timbrel.errors import InvalidArgumentError, LimitError
from timbrel.server.refusals import TooSlowError

MOST_FILES = 100
UPLOAD_SECONDS = 300
LONGEST_LABEL = 200

_BYTES = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "properties": {"audio": {"type": "array", "items": _BYTES}},
    "required": ["audio"],
}
# Declared by hand, since FastAPI would read a body that it knew of before checking the token.
OPENAPI: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BYTES},
            "multipart/form-data": {"schema": _FORM},
        },
    }
}


def _named(data: bytes, name: str | None) -> IO[bytes]:
    file = io.BytesIO(data)
    printable = "".join(filter(str.isprintable, (name or "")[-LONGEST_LABEL:]))
    file.name = printable or "<upload>"
    return file


def _limited(request: Request, megabytes: float) -> Request:
    left = int(megabytes * 2**20)
    too_large = LimitError(f"the upload is over the limit of {megabytes:g} MB")
    if int(request.headers.get("content-length", 0)) > left:
        raise too_large

    async def receive() -> Message:
        nonlocal left
        message = await request.receive()
        if (left := left - len(message.get("body", b""))) < 0:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _files(request: Request) -> list[IO[bytes]]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [_named(await request.body(), None)]
    async with request.form(max_files=MOST_FILES, max_fields=MOST_FILES) as form:
        parts = [part for _, part in form.multi_items()]
        files = [part for part in parts if isinstance(part, UploadFile)]
        if not files or len(files) < len(parts):
            raise InvalidArgumentError(
                "a form must hold audio files alone; options go in the query"
            )
        return [_named(await file.read(), file.filename) for file in files]


async def recordings(request: Request, megabytes: float) -> list[IO[bytes]]:
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            return await _files(_limited(request, megabytes))
    except TimeoutError, ClientDisconnect:
        raise TooSlowError(f"the upload did not end within {UPLOAD_SECONDS} s") from None


async def recording(request: Request, megabytes: float) -> IO[bytes]:
    first, *others = await recordings(request, megabytes)
    if others:
        raise InvalidArgumentError(f"expected one recording, got {1 + len(others)}")
    return first
