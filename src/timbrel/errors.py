"""Every error Timbrel raises on purpose. Messages are one line and name the cause."""

from collections.abc import Callable
from typing import Any, ClassVar


class TimbrelError(Exception):
    """Root of all errors. `code` is stable, so programs may match on it."""

    code: ClassVar[str] = "error"
    exit_status: ClassVar[int] = 2
    http_status: ClassVar[int] = 400


class InvalidArgumentError(TimbrelError, ValueError):
    """A name, rate or setting that cannot be used."""

    code = "invalid_argument"


class AudioError(TimbrelError):
    """Input that cannot be read as one whole recording."""

    code = "bad_audio"
    http_status = 422


class ChannelError(AudioError):
    """The channels hold different sounds, or the chosen one does not exist."""

    code = "channel_needed"


class LimitError(AudioError):
    """Input beyond a stated limit."""

    code = "over_limit"
    http_status = 413


class TooLittleSpeechError(TimbrelError):
    """A recording offered for enrolment holds no speech, or not enough."""

    code = "too_little_speech"
    http_status = 422


class VoiceMismatchError(TimbrelError):
    """A recording offered for enrolment is clearly someone else's voice."""

    code = "voice_mismatch"
    http_status = 409


class NotFoundError(TimbrelError, LookupError):
    """No such speaker or recording."""

    code = "not_found"
    http_status = 404


class CorpusError(TimbrelError):
    """A folder of labelled speech that cannot serve the job."""

    code = "bad_corpus"


class ModelError(TimbrelError):
    """A system that is unknown, damaged, or not the one a store was made with."""

    code = "bad_system"


class StoreError(TimbrelError):
    """A store that cannot be opened, read or written."""

    code = "bad_store"
    http_status = 503


class WorkerError(TimbrelError):
    """A worker process or a cluster that failed, or could not be reached."""

    code = "worker_failed"
    http_status = 503


class MissingExtraError(TimbrelError):
    """An optional dependency is not installed."""

    code = "missing_extra"
    http_status = 501

    @classmethod
    def naming(cls, extra: str) -> MissingExtraError:
        return cls(f'this needs the {extra} extra: run python -m pip install "timbrel[{extra}]"')


def refuse(error: TimbrelError) -> None:
    """The default for a job's `on_error`: one bad file stops it."""
    raise error


def or_error[Result](work: Callable[..., Result], *arguments: Any) -> Result | TimbrelError:
    """For bulk jobs, which go on after a recording that cannot be used."""
    try:
        return work(*arguments)
    except (AudioError, TooLittleSpeechError, VoiceMismatchError) as error:
        return error.with_traceback(None)
