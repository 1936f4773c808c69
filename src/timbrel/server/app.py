"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from timbrel.errors import InvalidArgumentError, TimbrelError
from timbrel.server import routes
from timbrel.server.live import live
from timbrel.server.refusals import RetryLaterError, TokenError, shown
from timbrel.server.service import Service
from timbrel.server.settings import Settings

PAGE = Path(__file__).parent / "page"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


async def _refused(_: Request, error: Any) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, TokenError) else {}
    if isinstance(error, RetryLaterError):
        headers["Retry-After"] = str(error.seconds)
    return JSONResponse(shown(error), error.http_status, headers)


async def _invalid(request: Request, error: Any) -> JSONResponse:
    first = error.errors()[0]
    return await _refused(request, InvalidArgumentError(f"{first['loc'][-1]}: {first['msg']}"))


async def _unserved(_: Request, error: Any) -> JSONResponse:
    cause = {"code": "not_found" if error.status_code == 404 else "bad_request"}
    body = {"error": {**cause, "message": error.detail}}
    return JSONResponse(body, error.status_code, error.headers)


async def _page(_: Request) -> FileResponse:
    return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)


def create_app(settings: Settings) -> FastAPI:
    """For a store that exists, and has its tokens."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        service = Service(settings)
        try:
            yield {"service": service}
        finally:
            service.close()

    app = FastAPI(
        title="Timbrel",
        version=version("timbrel"),
        description="Speaker recognition. Live audio goes to the WebSocket at /live.",
        lifespan=lifespan,
        docs_url=None,  # both load their scripts from elsewhere
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            TimbrelError: _refused,
            RequestValidationError: _invalid,
            HTTPException: _unserved,
        },
    )
    for router in (routes.checking, routes.managing, routes.anyone):
        app.include_router(router)
    app.router.add_websocket_route("/live", live)
    app.router.add_route("/", _page, include_in_schema=False)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app
