"""What an operator chooses."""

from dataclasses import dataclass, field

from timbrel.settings import DEFAULT_FAR, check_range


@dataclass(frozen=True)
class Settings:
    store: str | None = field(default=None, repr=False)  # it may hold a password
    far: float = DEFAULT_FAR
    upload_mb: float = 32
    minutes: float = 30  # of one recording, or one stream
    attempts: int = 10  # failed, for each speaker in a period
    # For each process:
    requests: int = 64  # being received, waiting or scored
    streams: int = 128

    def __post_init__(self) -> None:
        check_range("upload-mb", self.upload_mb, 0.01, 1e6)
        check_range("minutes", self.minutes, 0.01, 1440.0)
