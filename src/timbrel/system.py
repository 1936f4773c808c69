"""A system: an extractor, and the cohorts and calibrations that turn its scores into decisions."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from timbrel.archive import Archive
from timbrel.arrays import Floats
from timbrel.audio.sources import label
from timbrel.errors import InvalidArgumentError, ModelError
from timbrel.extractor import Extractor, Source, Voice
from timbrel.features.fbank import Fbank
from timbrel.features.frames import MelFrontEnd, SampleFrontEnd
from timbrel.features.lpc import LpcFrontEnd
from timbrel.features.network import Network
from timbrel.features.quality import Band
from timbrel.features.ready_made import ReadyMade
from timbrel.files import replacing
from timbrel.methods.eigenspace import Eigenspace
from timbrel.methods.embedding import Embedding, Projection
from timbrel.methods.fusion import Fusion
from timbrel.methods.gmm import Gmm
from timbrel.methods.hmm import Hmm
from timbrel.methods.mar import Mar
from timbrel.methods.pooled import PooledEncoder, Pooling
from timbrel.methods.pretrained import PretrainedEncoder
from timbrel.scoring.calibration import Calibration, Tail
from timbrel.scoring.cohort import Cohort
from timbrel.scoring.gallery import Gallery
from timbrel.scoring.index import sketches
from timbrel.scoring.scorer import Scorer

LARGEST_FILE = 512 << 20


def pairing(enrolment: Band, probe: Band) -> str:
    return f"{enrolment}/{probe}"


@dataclass(frozen=True, eq=False)
class System:
    name: str
    extractor: Extractor = field(repr=False)
    # By `pairing`. Where one is missing, speakers are ranked but no one is accepted.
    scorers: dict[str, Scorer] = field(default_factory=dict, repr=False)
    # A costly system stops listening early, and this cheap one checks the rest for another voice.
    watcher: System | None = field(default=None, repr=False)
    # A digest of one recording of each calibration speaker, to notice an evaluation on them.
    landmarks: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def fingerprint(self) -> str:
        """Of the extractor: systems with one fingerprint can share enrolled voices."""
        return _ARCHIVE.fingerprint(self.extractor)

    def scorer(self, enrolment: Band, probe: Band) -> Scorer:
        return self.scorers.get(pairing(enrolment, probe)) or Scorer(self.extractor.method)

    def gallery(self, voices: Mapping[str, Voice] | None = None) -> Gallery:
        return Gallery(self.scorer, voices)

    def sketches(self, voices: Sequence[Voice], probe_band: Band) -> Sequence[bytes | None]:
        if not self.extractor.method.is_sketched:
            return [None] * len(voices)
        return sketches(self.scorer, voices, probe_band)

    def require_extractor(self, wanted: System, store: str) -> None:
        """That this, a store's system, can share voices with `wanted`."""
        if wanted is not self and wanted.fingerprint != self.fingerprint:
            other = f"a different {wanted.name}" if wanted.name == self.name else wanted.name
            raise ModelError(
                f"{store}: it belongs to the system {self.name}, not {other}; "
                "use it with its own system, use another store, or run timbrel rebuild"
            )

    def embed(self, audio: Source, channel: int | None = None) -> Floats:
        """A float32 unit vector. The product of two is the raw score of a wide-band pair."""
        method = self.scorer("wide", "wide").method
        if not isinstance(method, Embedding):
            raise InvalidArgumentError(f"{self.name} has no embeddings; timbrel and campplus do")
        recording = self.extractor.extract(audio, channel)
        self.extractor.require_speech(recording.quality, label(audio))
        vector: Floats = method.gallery([method.probe(recording.statistics)])[0]
        return vector

    def __reduce__(self) -> tuple[Callable[[bytes], System], tuple[bytes]]:
        return System.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return _ARCHIVE.dump(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> System:
        system = _ARCHIVE.load(data)
        if not isinstance(system, System) or not isinstance(system.extractor, Extractor):
            raise ModelError("it holds no system")
        return system

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as partial:
            partial.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> System:
        try:
            if os.path.getsize(path) > LARGEST_FILE:
                raise ModelError(f"it is over the limit of {LARGEST_FILE >> 20} MB")
            with open(path, "rb") as file:
                return cls.from_bytes(file.read(LARGEST_FILE))
        except (OSError, ModelError) as error:
            cause = getattr(error, "strerror", error)
            raise ModelError(f"{path}: cannot load the system: {cause}") from None


# These names are in users' files: add to them, never change them.
_ARCHIVE = Archive(
    {
        "system": System,
        "extractor": Extractor,
        "network": Network,
        "lpc": LpcFrontEnd,
        "mel": MelFrontEnd,
        "ready-made": ReadyMade,
        "eigenspace": Eigenspace,
        "mar": Mar,
        "gmm": Gmm,
        "hmm": Hmm,
        "fusion": Fusion,
        "embedding": Embedding,
        "pooled": PooledEncoder,
        "pretrained": PretrainedEncoder,
        "fbank": Fbank,
        "samples": SampleFrontEnd,
        "pooling": Pooling,
        "projection": Projection,
        "scorer": Scorer,
        "cohort": Cohort,
        "calibration": Calibration,
        "tail": Tail,
    }
)
