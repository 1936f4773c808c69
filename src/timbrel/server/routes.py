"""The HTTP interface. Names go in the query, because a path cannot hold `..` or a slash."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from timbrel.audio.samples import MOST_CHANNELS
from timbrel.enrolment import WANTED_SECONDS, Enrolment, SpeakerInfo
from timbrel.following.timeline import Turn
from timbrel.names import LONGEST_NAME, speaker_name
from timbrel.scoring.decision import Decision
from timbrel.server import uploads
from timbrel.server.refusals import RoleError
from timbrel.server.service import Service
from timbrel.settings import TIMELINE_FAR
from timbrel.store.access import Role


@dataclass
class Cause:
    code: str
    message: str


@dataclass
class Refusal:
    error: Cause


@dataclass
class About:
    role: Role
    system: str
    far: float
    seconds_wanted: float  # of speech, from a new speaker
    upload_mb: float
    minutes: float


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service


_BEARER = Depends(HTTPBearer(auto_error=False))


async def _role(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, _BEARER]
) -> Role:
    return await service_of(request).role(bearer.credentials if bearer else None)


AnyRole = Annotated[Role, Depends(_role)]


async def _manager(role: AnyRole) -> None:
    if role != "manage":
        raise RoleError("this needs the managing token")


Speaker = Annotated[str, Query(min_length=1, max_length=4 * LONGEST_NAME, examples=["ada"])]
Channel = Annotated[int | None, Query(ge=1, le=MOST_CHANNELS, description="1 is the left.")]

_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "The request is refused"},
    503: {"model": Refusal, "description": "The service is busy, or its store is down"},
}
anyone = APIRouter(responses=_REFUSALS)
checking = APIRouter(responses=_REFUSALS, tags=["either token"])
managing = APIRouter(responses=_REFUSALS, tags=["managing token"], dependencies=[Depends(_manager)])


@anyone.get("/health")
async def health(request: Request) -> dict[str, str]:
    """Whether the service can reach its store."""
    await service_of(request).check_store()
    return {"status": "ok"}


@checking.get("/about")
async def about(request: Request, role: AnyRole) -> About:
    """What this token may do, and the service's settings."""
    service = service_of(request)
    name = await _chore(service, lambda: service.voices.system.name)
    chosen = service.settings
    return About(role, name, chosen.far, WANTED_SECONDS, chosen.upload_mb, chosen.minutes)


async def _decide(
    request: Request, role: Role, claimed: str | None, top: int, channel: int | None
) -> JSONResponse:
    service = service_of(request)

    def decide() -> dict[str, Any]:
        attempts = service.attempts(role, claimed)
        if claimed:
            decision = service.voices.verify(claimed, audio, channel=channel)
        else:
            decision = service.voices.identify(audio, top, channel=channel)
        return attempts.told(decision, decision.to_dict())

    with service.requests.taken():
        audio = await uploads.recording(request, service.settings.upload_mb)
        return JSONResponse(await service.run(service.decisions, decide))


@checking.post("/verify", response_model=Decision, openapi_extra=uploads.OPENAPI)
async def verify(
    request: Request, role: AnyRole, speaker: Speaker, channel: Channel = None
) -> JSONResponse:
    """Is this the speaker? The checking token gets no score or threshold."""
    return await _decide(request, role, speaker_name(speaker), 1, channel)


@checking.post("/identify", response_model=Decision, openapi_extra=uploads.OPENAPI)
async def identify(
    request: Request,
    role: AnyRole,
    top: Annotated[int, Query(ge=1, le=100)] = 3,
    channel: Channel = None,
) -> JSONResponse:
    """Who is this? The checking token gets no score, threshold or candidates."""
    return await _decide(request, role, None, top, channel)


async def _chore[Result](service: Service, work: Callable[[], Result]) -> Result:
    with service.requests.taken():
        return await service.run(service.chores, work)


@managing.post("/timeline", openapi_extra=uploads.OPENAPI)
async def timeline(
    request: Request,
    far: Annotated[float, Query(ge=1e-12, le=0.5)] = TIMELINE_FAR,
    channel: Channel = None,
) -> list[Turn]:
    """Who speaks when? One file can hold any number of tries, so this is not for checkers."""
    service = service_of(request)
    with service.requests.taken():
        audio = await uploads.recording(request, service.settings.upload_mb)
        work = partial(service.voices.timeline, audio, far=far, channel=channel)
        return await service.run(service.chores, work)


@managing.get("/speakers")
async def speakers(
    request: Request,
    after: Annotated[str, Query(description="The last name of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> list[SpeakerInfo]:
    """The speakers with their recordings, by name, a page at a time."""
    service, after = service_of(request), after and speaker_name(after)
    return await _chore(service, partial(service.voices.speakers, after=after, limit=limit))


@managing.delete("/speakers", status_code=204)
async def remove_speaker(request: Request, speaker: Speaker) -> None:
    """Erase a speaker."""
    service = service_of(request)
    await _chore(service, partial(service.voices.remove, speaker))


@managing.get("/recordings")
async def recordings(request: Request, speaker: Speaker) -> SpeakerInfo:
    """One speaker's recordings."""
    service = service_of(request)
    return await _chore(service, partial(service.voices.speaker, speaker))


@managing.post("/recordings", openapi_extra=uploads.OPENAPI)
async def enroll(
    request: Request, speaker: Speaker, force: bool = False, channel: Channel = None
) -> Enrolment:
    """Add recordings to a speaker, new or not. All are added, or none."""
    service = service_of(request)
    with service.requests.taken():
        audio = await uploads.recordings(request, service.settings.upload_mb)
        work = partial(service.voices.enroll, speaker, audio, force=force, channel=channel)
        return await service.run(service.chores, work)


@managing.delete("/recordings", status_code=204)
async def remove_recording(
    request: Request, speaker: Speaker, id: Annotated[str, Query(pattern="^[0-9a-f]{12}$")]
) -> None:
    """Erase one recording. The speaker goes with their last."""
    service = service_of(request)
    await _chore(service, partial(service.voices.remove, speaker, id))
