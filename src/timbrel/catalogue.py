"""Systems by name: `mar`, `mar:order=3,distance=slr`, or the path of a saved one."""

import dataclasses
import os
from functools import cache
from pathlib import Path
from typing import Any

from timbrel import pretrained
from timbrel.errors import InvalidArgumentError, ModelError
from timbrel.extractor import Extractor
from timbrel.features.lpc import LpcFrontEnd
from timbrel.features.network import Network
from timbrel.features.ready_made import ReadyMade
from timbrel.methods.base import Method
from timbrel.methods.eigenspace import Eigenspace
from timbrel.methods.fusion import Fusion
from timbrel.methods.gmm import Gmm
from timbrel.methods.hmm import Hmm
from timbrel.methods.mar import Mar
from timbrel.system import System

type SystemLike = str | os.PathLike[str] | System

MODELS = Path(__file__).parent / "models"
DEFAULT = "timbrel"
CAMPPLUS = "campplus"

NISHIDA_ARIKI = LpcFrontEnd(window_ms=20, hop_ms=5)
GRIFFIN_MATSUI_FURUI = LpcFrontEnd(window_ms=32, hop_ms=16)
PAPERS: dict[str, tuple[LpcFrontEnd, Method]] = {
    "eigenspace": (NISHIDA_ARIKI, Eigenspace()),
    "mar": (GRIFFIN_MATSUI_FURUI, Mar()),
    "gmm": (NISHIDA_ARIKI, Gmm()),
    "hmm": (GRIFFIN_MATSUI_FURUI, Hmm()),
    "mar+hmm": (GRIFFIN_MATSUI_FURUI, Fusion(Mar(), Hmm())),
}
NAMES = (DEFAULT, *PAPERS)


@cache
def bundled_detector() -> Network:
    return Network((MODELS / "detector.onnx").read_bytes())


@cache
def _bundled(name: str) -> System:
    return System.load(MODELS / f"{name}.timbrel")


def load_system(system: SystemLike = DEFAULT, /, **settings: Any) -> System:
    """A bundled or saved system. With changed settings it accepts no one until calibrated."""
    if not settings and isinstance(system, str | os.PathLike):
        if system == CAMPPLUS:
            return pretrained.campplus(_bundled(CAMPPLUS), _bundled(DEFAULT))
        if pretrained.names_a_model(os.fspath(system)):
            return pretrained.from_onnx(os.fspath(system), _bundled(DEFAULT))
    if isinstance(system, str) and system.partition(":")[0] in NAMES:
        name, _, written = system.partition(":")
        settings = {**_parse(written), **settings}
        if name in PAPERS:
            return _paper_system(name, settings)
        system = _bundled(name)
    if settings:
        raise InvalidArgumentError(f"only {', '.join(PAPERS)} take settings")
    if isinstance(system, System):
        return system
    if not os.path.exists(system):
        raise ModelError(
            f"{system}: no such system or file; the systems are {', '.join([*NAMES, CAMPPLUS])}"
        )
    return System.load(system)


def _parse(written: str) -> dict[str, Any]:
    settings = {}
    for item in filter(None, written.split(",")):
        key, equals, value = item.partition("=")
        if not equals:
            raise InvalidArgumentError(f"expected a setting as key=value, got {item!r}")
        settings[key.strip().replace("-", "_")] = _value(value.strip().lower())
    return settings


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text, text)


def _changed(part: Any, settings: dict[str, Any], known: list[str]) -> Any:
    """A front end or method with the settings that are its own, or its parts'."""
    changes = {}
    for field in dataclasses.fields(part):
        if isinstance(value := getattr(part, field.name), Method):
            changes[field.name] = _changed(value, settings, known)
        elif not field.name.startswith("fitted_"):
            known.append(field.name)
            changes[field.name] = settings.get(field.name, value)
    return dataclasses.replace(part, **changes)


def _paper_system(name: str, settings: dict[str, Any]) -> System:
    lpc, method = PAPERS[name]
    known: list[str] = []
    method = _changed(method, settings, known)
    front_end = ReadyMade(lpc.cepstra, lpc.hop_ms) if "features" in settings else lpc
    front_end = _changed(front_end, settings, known)
    if unknown := settings.keys() - known:
        raise InvalidArgumentError(
            f"{name} has no setting {min(unknown)!r}; it has {', '.join(known)}"
        )
    written = ",".join(f"{key}={str(value).lower()}" for key, value in sorted(settings.items()))
    system = System(
        f"{name}:{written}".rstrip(":"), Extractor(bundled_detector(), front_end, method)
    )
    if (MODELS / f"{name}.timbrel").exists() and _bundled(name).fingerprint == system.fingerprint:
        return _bundled(name)
    return system
