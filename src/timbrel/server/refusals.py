"""The errors that only the service has, and how any error is shown to a caller."""

import logging

from timbrel.errors import StoreError, TimbrelError


class TokenError(TimbrelError):
    code = "bad_token"
    http_status = 401


class RoleError(TimbrelError):
    code = "forbidden"
    http_status = 403


class RetryLaterError(TimbrelError):
    def __init__(self, message: str, seconds: int = 1) -> None:
        super().__init__(message)
        self.seconds = seconds


class AttemptsError(RetryLaterError):
    code = "too_many_attempts"
    http_status = 429


class BusyError(RetryLaterError):
    code = "busy"
    http_status = 503


class TooSlowError(TimbrelError):
    code = "too_slow"
    http_status = 408


def shown(error: TimbrelError) -> dict[str, dict[str, str]]:
    message = str(error)
    if isinstance(error, StoreError):  # it names a path or a host, which is the operator's to know
        logging.getLogger("uvicorn.error").error("%s", message)
        message = "the store cannot be used just now"
    return {"error": {"code": error.code, "message": message}}
