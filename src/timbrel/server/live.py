"""Live audio over a WebSocket: a JSON opening, then binary samples, then the text `end`."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from timbrel.audio.samples import RATE
from timbrel.errors import InvalidArgumentError, LimitError, TimbrelError
from timbrel.following.live_slices import STEP
from timbrel.names import speaker_name
from timbrel.server.refusals import TooSlowError, shown
from timbrel.server.service import Service
from timbrel.store.access import Role

LARGEST_MESSAGE = 1 << 20
OPENING_SECONDS, SILENT_SECONDS = 5, 30
REFUSED, TRY_LATER = 1008, 1013  # close codes


class Opening(BaseModel):
    """The token travels here, since a browser can send no header and a URL gets logged."""

    model_config = ConfigDict(extra="forbid")  # a misspelt speaker must not turn into identify

    token: str | None = None
    rate: int = Field(ge=0, le=1 << 30)
    speaker: str | None = None
    top: int = Field(3, ge=1, le=100)


class _Stream:
    """All but `hold` runs off the event loop."""

    def __init__(self, service: Service, role: Role, opening: Opening) -> None:
        claimed = None if opening.speaker is None else speaker_name(opening.speaker)
        self._attempts = service.attempts(role, claimed)
        self._listener = service.voices.listen(claimed, rate=opening.rate, top=opening.top)
        self._held = bytearray()
        self._step_bytes = 2 * opening.rate * STEP / RATE
        self._bytes_to_update = self._step_bytes

    def hold(self, chunk: bytes) -> bool:
        """Whether an update may be due. A trip to a thread for each small chunk is costly."""
        self._held += chunk
        self._bytes_to_update -= len(chunk)
        return self._bytes_to_update < 1

    def hear(self, *, is_end: bool) -> list[dict[str, Any]]:
        updates = self._listener.updates(self._held)
        self._held.clear()
        self._bytes_to_update += len(updates) * self._step_bytes
        if is_end:
            updates += self._listener.last_updates()
        told = [self._attempts.told(update.decision, update.to_dict()) for update in updates]
        return [{**each, "final": is_end and each is told[-1]} for each in told]


async def _received(socket: WebSocket, seconds: float) -> str | bytes:
    try:
        async with asyncio.timeout(seconds):
            message = await socket.receive()
    except TimeoutError:
        raise TooSlowError(f"nothing arrived for {seconds} s") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    data: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
    return data


async def _opening(socket: WebSocket) -> Opening:
    try:
        return Opening.model_validate_json(await _received(socket, OPENING_SECONDS))
    except ValidationError:
        raise InvalidArgumentError(
            "the first message must be JSON with token and rate, and may have speaker and top"
        ) from None


async def _converse(socket: WebSocket, service: Service) -> None:
    opening = await _opening(socket)
    role = await service.role(opening.token)
    minutes, clock = service.settings.minutes, asyncio.get_running_loop().time
    bytes_left, deadline = 2 * opening.rate * 60 * minutes, clock() + 60 * minutes + SILENT_SECONDS
    with service.streams.taken():
        stream = await service.run(service.live, partial(_Stream, service, role, opening))
        await socket.send_json({"ready": True})
        while True:
            data = await _received(socket, SILENT_SECONDS)
            if isinstance(data, str) and data != "end":
                raise InvalidArgumentError("expected binary samples, or the text end")
            chunk, is_end = (b"", True) if isinstance(data, str) else (data, False)
            if (bytes_left := bytes_left - len(chunk)) < 0 or clock() > deadline:
                raise LimitError(f"the stream is longer than the limit of {minutes:g} minutes")
            if stream.hold(chunk) or is_end:
                for update in await service.run(service.live, partial(stream.hear, is_end=is_end)):
                    await socket.send_json(update)
            if is_end:
                return


async def live(socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect):
        await socket.accept()
        try:
            await _converse(socket, socket.state.service)
        except TimbrelError as error:
            await socket.send_json(shown(error))
            await socket.close(TRY_LATER if error.http_status in (429, 503) else REFUSED)
        else:
            await socket.close()
