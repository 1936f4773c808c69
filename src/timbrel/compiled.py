"""How Numba kernels are compiled. Numba is slow to import, so kernels load on first use."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit

# Reordering lets sums vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable: compile in each process instead
        return cast(Function, njit(**_OPTIONS)(function))
