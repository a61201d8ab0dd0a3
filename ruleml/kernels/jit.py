"""The one place that says how kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, to run without the GIL.

    Threads come from joblib, because numba's own kill forked children. `fastmath` stays off,
    because comparisons must respect NaN.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # With no writable folder there is no cache, and each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
