"""Arrays and qualities as column values. All little-endian."""

import struct

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.quality import Quality

_QUALITY = struct.Struct("<6d")


def pack_array(array: Floats) -> bytes:
    """Bytes an element, the number of dimensions, each dimension, then the floats."""
    header = struct.pack(f"<2H{array.ndim}I", array.itemsize, array.ndim, *array.shape)
    return header + array.astype(f"<f{array.itemsize}").tobytes()


def unpack_array(blob: bytes) -> Floats:
    itemsize, dimensions = struct.unpack_from("<2H", blob)
    shape = struct.unpack_from(f"<{dimensions}I", blob, 4)
    return np.frombuffer(blob, f"<f{itemsize}", offset=4 + 4 * dimensions).reshape(shape)


def pack_quality(quality: Quality) -> bytes:
    return _QUALITY.pack(*quality)


def unpack_quality(blob: bytes) -> Quality:
    return Quality(*_QUALITY.unpack(blob))
