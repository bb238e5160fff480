"""Numba settings for every hot loop.

Compiled code cannot allocate: callers pass in every array. That lets Numba drop its reference counting,
which otherwise costs two atomic operations for each array in each call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from featurize.jit.internals import declare_helper, declare_intrinsic, declare_later
from featurize.jit.loop import Loop


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a loop that Python calls, and keep the machine code on disk."""
    if function is None:
        return partial(compiled, **options)
    call = Loop(function, options).as_function()
    declare_later(partial(declare_helper, call, function, options))
    return call


def helper(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    if function is None:
        return partial(helper, **options)
    declare_later(partial(declare_helper, function, function, options))
    return function


def intrinsic(function: Callable[..., Any]) -> Any:
    """As `numba.extending.intrinsic`: a function that writes its own LLVM instructions."""
    declare_later(partial(declare_intrinsic, function))
    return function
