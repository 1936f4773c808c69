"""The service's tokens and failed attempts. They are in the store so that replicas share them."""

import hashlib
import secrets
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from timbrel.store.database import Database

type Role = Literal["check", "manage"]
ROLES: tuple[Role, ...] = ("check", "manage")
PERIOD_SECONDS = 15 * 60  # from a first failure, until the count starts again

_OWN = "speaker_id = (SELECT id FROM timbrel_speakers WHERE name = :name)"


class Failures(NamedTuple):
    number: int
    seconds_left: int


def digest(token: str) -> str:
    """Tokens are random and long, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Access:
    def __init__(self, database: Database) -> None:
        self._database = database

    def make_tokens(self, *, replace: bool) -> dict[Role, str]:
        """The tokens that this call made. Only their digests are kept."""
        made = {role: f"{role}-{secrets.token_urlsafe(32)}" for role in ROLES}
        action = "UPDATE SET digest = :digest" if replace else "NOTHING"
        with self._database.transaction() as transaction:
            transaction.run_each(
                "INSERT INTO timbrel_tokens (role, digest) VALUES (:role, :digest) "
                f"ON CONFLICT (role) DO {action}",
                [{"role": role, "digest": digest(token)} for role, token in made.items()],
            )
        kept = self.roles()
        return {role: token for role, token in made.items() if digest(token) in kept}

    def roles(self) -> dict[str, Role]:
        """By the digests of their tokens."""
        rows = self._database.query("SELECT digest, role FROM timbrel_tokens")
        return {row[0]: row[1] for row in rows}

    def failures(self, name: str) -> Failures:
        rows = self._database.query(
            f"SELECT failures, until - :now FROM timbrel_failures WHERE {_OWN} AND until > :now",
            name=name,
            now=int(time.time()),
        )
        return Failures(*rows[0]) if rows else Failures(0, 0)

    def add_failures(self, counts: Mapping[str, int]) -> None:
        now = int(time.time())
        with self._database.transaction() as transaction:
            transaction.run_each(
                "INSERT INTO timbrel_failures AS old (speaker_id, failures, until) "
                "SELECT id, :count, :until FROM timbrel_speakers WHERE name = :name "
                "ON CONFLICT (speaker_id) DO UPDATE SET "
                "failures = excluded.failures + CASE WHEN old.until > :now THEN old.failures "
                "ELSE 0 END, until = CASE WHEN old.until > :now THEN old.until "
                "ELSE excluded.until END",
                [
                    {"name": name, "count": count, "now": now, "until": now + PERIOD_SECONDS}
                    for name, count in sorted(counts.items())  # one order, so no deadlock
                ],
            )

    def forgive_failure(self, name: str) -> None:
        self._database.query(
            f"UPDATE timbrel_failures SET failures = failures - 1 WHERE {_OWN} AND failures > 0",
            name=name,
        )
