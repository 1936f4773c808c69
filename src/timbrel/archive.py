"""Frozen dataclasses to bytes and back, with no pickle.

The container is safetensors. One entry is a JSON description; the others are the arrays it refers
to, each named by its digest, so that shared weights are kept once and damage shows.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from timbrel.errors import ModelError

FORMAT = 1
type Tensors = dict[str, NDArray[Any]]


def _digest(array: NDArray[Any]) -> str:
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(array.reshape(-1).data)
    return digest.hexdigest()[:24]


def _bytes(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


class Archive:
    """Holds values built from `kinds`, tuples, dicts, arrays, bytes and JSON scalars."""

    def __init__(self, kinds: Mapping[str, type]) -> None:
        self._kinds = kinds
        self._names = {kind: name for name, kind in kinds.items()}

    def _describe(self, value: Any, tensors: Tensors) -> Any:
        if isinstance(value, bytes | np.ndarray):
            array = _bytes(value) if isinstance(value, bytes) else np.ascontiguousarray(value)
            tensors[name := _digest(array)] = array
            return {"bytes" if isinstance(value, bytes) else "array": name}
        if isinstance(value, tuple):
            return [self._describe(item, tensors) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: self._describe(item, tensors) for key, item in value.items()}}
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {self._names[type(value)]: self._describe(fields, tensors)["dict"]}
        # 20 and 20.0 are one setting, and must give one fingerprint.
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def _build(self, node: Any, tensors: dict[str, Any]) -> Any:
        if isinstance(node, list):
            return tuple(self._build(item, tensors) for item in node)
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind in ("array", "bytes"):
            if kind == "bytes" and not isinstance(tensors[content], bytes):
                tensors[content] = tensors[content].tobytes()  # once, however many parts share it
            return tensors[content]
        fields = {key: self._build(item, tensors) for key, item in content.items()}
        if kind != "dict" and kind not in self._kinds:
            raise ModelError(f"it has a part, {kind!r}, from a newer Timbrel: upgrade to read it")
        return fields if kind == "dict" else self._kinds[kind](**fields)

    def _json(self, value: Any, tensors: Tensors) -> bytes:
        description = {"format": FORMAT, "value": self._describe(value, tensors)}
        return json.dumps(description, separators=(",", ":")).encode()

    def fingerprint(self, value: Any) -> str:
        return _digest(_bytes(self._json(value, {})))

    def dump(self, value: Any) -> bytes:
        tensors: Tensors = {}
        description = _bytes(self._json(value, tensors))
        return safetensors.numpy.save({**tensors, f"json:{_digest(description)}": description})

    def load(self, data: bytes) -> Any:
        try:
            tensors = safetensors.numpy.load(data)
            (text,) = (array for name, array in tensors.items() if name.startswith("json:"))
            description = json.loads(text.tobytes())
            if description["format"] > FORMAT:
                raise ModelError("it was written by a newer Timbrel: upgrade to read it")
            if any(name.removeprefix("json:") != _digest(array) for name, array in tensors.items()):
                raise ModelError("it is damaged: a checksum does not match")
            return self._build(description["value"], tensors)
        except ModelError:
            raise
        except Exception:  # the bytes are anyone's, so any step may fail in any way
            raise ModelError("it is damaged, or was not written by Timbrel") from None
