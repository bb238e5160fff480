"""A function that Python calls, with machine code for each kind of arguments that it meets."""

import inspect
import pickle
import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ClassVar

import numpy as np

from featurize.jit.cache import entry_path, read_entry, source_fingerprint, write_entry
from featurize.jit.internals import compile_code, load_code, toolchain

_LARGEST_SIGNED = 2**63 - 1


class Loop:
    before_compiling: ClassVar[Callable[[str], None] | None] = None
    """Called with the name of a loop that the cache lacks, which it may put there."""

    _lock = threading.RLock()

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self.versions: dict[Hashable, Callable[..., Any]] = {}
        self._function, self._options = function, options
        self._sources = source_fingerprint(function.__module__)  # now, as an upgrade may replace the files

    def as_function(self) -> Callable[..., Any]:
        function, versions = self._function, self.versions

        @wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            if named or len(arguments) != function.__code__.co_argcount:
                bound = inspect.signature(function).bind(*arguments, **named)
                bound.apply_defaults()
                arguments = bound.args
            kinds = _kinds(arguments)
            return (versions.get(kinds) or self._add_version(kinds, arguments))(*arguments)

        return call

    def _add_version(self, kinds: Hashable, arguments: tuple) -> Callable[..., Any]:
        function = self._function
        with self._lock:
            if kinds not in self.versions:
                line = function.__code__.co_firstlineno
                path = entry_path(self.name, line, self._sources, kinds, toolchain())
                content = read_entry(path)
                if content is None and Loop.before_compiling:
                    Loop.before_compiling(self.name)
                    content = read_entry(path)
                if content is None:
                    code = compile_code(function, self._options, arguments)
                    if code.is_relocatable and not function.__closure__:
                        write_entry(path, pickle.dumps(code))
                else:
                    code = pickle.loads(content)
                self.versions[kinds] = load_code(code, function)
            return self.versions[kinds]


def _kinds(values: tuple) -> tuple:
    """Equal only for values that Numba gives the same types, since machine code checks nothing."""
    kinds: list[Any] = []
    for value in values:
        kind = type(value)
        if isinstance(value, np.ndarray):
            flags = value.flags
            order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            kinds.append((value.dtype, value.ndim, order, flags.writeable, flags.aligned))
        elif isinstance(value, tuple):
            kinds.append((kind.__name__, getattr(kind, "_fields", ()), _kinds(value)))
        elif isinstance(value, int):
            kinds.append((kind.__name__, value > _LARGEST_SIGNED))
        elif isinstance(value, np.generic):
            kinds.append(value.dtype)
        elif value is None or isinstance(value, float | bytes):
            kinds.append((kind.__name__,))
        else:
            raise TypeError(f"compiled code takes arrays, numbers and tuples of them, not {kind.__name__}")
    return tuple(kinds)
