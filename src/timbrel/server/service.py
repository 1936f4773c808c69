"""What one process of the service shares between its callers."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from timbrel.audio.samples import at_most
from timbrel.recognizer import Recognizer
from timbrel.server.attempts import Attempts
from timbrel.server.ledger import Ledger
from timbrel.server.refusals import BusyError, TokenError
from timbrel.server.settings import Settings
from timbrel.store.access import Access, Role, digest
from timbrel.store.store import Store

THREADS = 2  # in each lane; more only fight over the interpreter
TOKENS_FRESH_SECONDS = 1.0


class Places:
    """A number of callers at once. Only the event loop uses it."""

    def __init__(self, count: int, what: str) -> None:
        self._free, self._what = count, what

    @contextmanager
    def taken(self) -> Iterator[None]:
        if not self._free:
            raise BusyError(f"the service has all the {self._what} that it can take")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.voices = Recognizer(settings.store, far=settings.far, create=False)
        self._store = Store(settings.store)
        self._store.require()
        self._access = Access(self._store.database)
        self._ledger = Ledger(self._access)
        self.requests = Places(settings.requests, "requests")
        self.streams = Places(settings.streams, "streams")
        # Lanes, so that an hour's timeline or a write that waits never holds up a decision.
        self.decisions, self.live, self.chores = (ThreadPoolExecutor(THREADS) for _ in range(3))
        self._roles: dict[str, Role] = {}
        self._roles_read = -TOKENS_FRESH_SECONDS

    def close(self) -> None:
        for lane in (self.decisions, self.live, self.chores):
            lane.shutdown(cancel_futures=True)
        self._ledger.flush()
        self.voices.close()
        self._store.close()

    async def run[Result](self, lane: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
        def limited() -> Result:
            with at_most(60 * self.settings.minutes):
                return work()

        return await asyncio.get_running_loop().run_in_executor(lane, limited)

    async def check_store(self) -> None:
        await asyncio.to_thread(self._store.state)

    async def role(self, token: str | None) -> Role:
        if token and time.monotonic() > self._roles_read + TOKENS_FRESH_SECONDS:
            self._roles = await asyncio.to_thread(self._access.roles)
            self._roles_read = time.monotonic()
        if not token or not (role := self._roles.get(digest(token))):
            raise TokenError(
                "this needs a token that timbrel serve made: Authorization: Bearer ..."
            )
        return role

    def attempts(self, role: Role, claimed: str | None) -> Attempts:
        return Attempts(self._ledger, None if role == "manage" else self.settings.attempts, claimed)
