"""Speaker recognition that is light enough for any CPU and honest about what it knows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from timbrel.errors import TimbrelError

if TYPE_CHECKING:
    from timbrel.audio.samples import Audio
    from timbrel.catalogue import load_system
    from timbrel.enrolment import Enrolment
    from timbrel.evaluation.evaluate import evaluate
    from timbrel.features.ready_made import Features
    from timbrel.following.listener import Listener
    from timbrel.following.timeline import Turn
    from timbrel.recognizer import Recognizer
    from timbrel.scoring.decision import Decision
    from timbrel.system import System
    from timbrel.training.calibrate import calibrate
    from timbrel.workers import Workers

__all__ = [
    "Audio",
    "Decision",
    "Enrolment",
    "Features",
    "Listener",
    "Recognizer",
    "System",
    "TimbrelError",
    "Turn",
    "Workers",
    "calibrate",
    "evaluate",
    "load_system",
]

# Imported on first use, so that a command pays only for what it runs.
_MODULES = {
    "Audio": "audio.samples",
    "Decision": "scoring.decision",
    "Enrolment": "enrolment",
    "Features": "features.ready_made",
    "Listener": "following.listener",
    "Recognizer": "recognizer",
    "System": "system",
    "Turn": "following.timeline",
    "Workers": "workers",
    "calibrate": "training.calibrate",
    "evaluate": "evaluation.evaluate",
    "load_system": "catalogue",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'timbrel' has no attribute {name!r}")
        return getattr(import_module(f"timbrel.{_MODULES[name]}"), name)
