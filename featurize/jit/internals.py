"""All that reaches past Numba's documented interface. `pyproject.toml` bounds its version for this file.

Left to itself, Numba optimises each helper and makes machine code of it, and does both again inside every
caller. Before it loads cached code it imports its whole library, and it trusts whatever the cache holds.
"""

import pickle
import secrets
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
from numba.core import cgutils, serialize
from numba.core.bytecode import FunctionIdentity
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher

from featurize.jit.cache import entry_path, read_entry, source_fingerprint, write_entry

__all__ = ["Loop", "cgutils"]

_WRAPPER_PREFIX = "_ZN7cpython"


class Loop(CPUDispatcher):
    """A function that Python calls, compiled when it first meets each set of argument types."""

    before_compiling: Callable[[str], None] | None = None
    """Called with the name of a loop that the cache lacks, which it may put there."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions={"nopython": True, **options})
        self._cache = _Cache(function)
        self._compile_piecemeal, self._compiler.compile = self._compiler.compile, self._compile_whole

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search every installed package for extensions."""

    def _compile_whole(self, *signature: Any) -> Any:
        from unittest.mock import patch

        self.targetctx.refresh()
        codegen = self.targetctx.codegen()
        set_env = codegen.set_env

        def set_env_if_linked(name: str, env: Any) -> None:
            if codegen._engine.is_symbol_defined(name):
                set_env(name, env)

        with (
            patch.multiple(codegen, _library_class=_Library, set_env=set_env_if_linked),
            # Symbols are told apart by a counter, and code from several processes ends up in one.
            patch.object(FunctionIdentity, "_unique_ids", count(secrets.randbits(48))),
        ):
            result = self._compile_piecemeal(*signature)
        for env in result._find_referenced_environments():
            set_env(env.env_name, env)
        return result


class _Library(JITCodeLibrary):
    """Keeps a helper as it was written, so that a loop and all its helpers are optimised once, together."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        if not any(function.name.startswith(_WRAPPER_PREFIX) for function in self.get_defined_functions()):
            self._finalized = True
            return
        own = {each.name for each in _symbols(self._final_module)}
        self._link_callees()
        for function in self.get_defined_functions():
            if function.name not in own:
                function.linkage = "internal"  # with every caller known, LLVM may simplify the arguments
        for variable in self._final_module.global_variables:
            if variable.name not in own and variable.linkage == llvm.Linkage.common:
                variable.linkage = "linkonce_odr"  # dropped if unused, as most helpers' environments are
        super().finalize()

    def _get_module_for_linking(self) -> Any:
        """For Numba's own libraries, which expect a callee to bring its callees."""
        self._link_callees()
        return super()._get_module_for_linking()

    def _link_callees(self) -> None:
        for library in self._callers_first({}):
            if library is not self:
                self._final_module.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        self._linking_libraries = []

    def _callers_first(self, seen: dict[Any, None]) -> list[Any]:
        """The linker drops a function that nothing linked so far calls."""
        for library in self._linking_libraries:
            if library not in seen:
                if isinstance(library, _Library):
                    library._callers_first(seen)
                seen[library] = None
        return list(reversed(seen))


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]


class _Cache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._function = function.__qualname__, function.__code__.co_firstlineno
        self._sources = source_fingerprint(function.__module__)  # now, as an upgrade may replace the files
        self.cache_path = None

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context.codegen())
        content = read_entry(path)
        if content is None and Loop.before_compiling:
            Loop.before_compiling(self._name)
            content = read_entry(path)
        if content is None:
            return None
        imported_symbols, result = pickle.loads(content)
        if not all(map(llvm.address_of_symbol, imported_symbols)):
            context.refresh()
        return CompileResult._rebuild(context, *result)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        declared = (each.name for each in _symbols(result.library._final_module) if each.is_declaration)
        imported_symbols = [name for name in declared if not name.startswith("llvm.")]
        content = serialize.dumps((imported_symbols, result._reduce()))
        write_entry(self._path(signature, result.codegen), content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        config = numba.config
        compiler = sys.version, numba.__version__, llvmlite.__version__, config.OPT, config.BOUNDSCHECK
        machine = codegen.magic_tuple()
        return entry_path(self._name, self._function, self._sources, str(signature), compiler, machine)
