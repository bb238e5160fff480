"""Numba settings for every hot loop.

Compiled code cannot allocate: callers pass in every array. That lets Numba drop its reference counting,
which otherwise costs two atomic operations for each array in each call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba.extending import register_jitable

from featurize.jit.internals import Loop

_SETTINGS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a loop that Python calls, and keep the machine code on disk."""
    if function is None:
        return partial(compiled, **options)
    return Loop(function, _SETTINGS | options)


def helper(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    if function is None:
        return partial(helper, **options)
    # Unlike `njit`, this compiles once for each set of types and not again for each constant argument.
    return register_jitable(no_cpython_wrapper=True, **_SETTINGS | options)(function)
