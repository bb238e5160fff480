"""All that reaches past Numba's documented interface. `pyproject.toml` bounds its version for this file.

Left to itself, Numba optimises each helper and makes machine code of it, and does both again inside every
caller; here a loop and its helpers are optimised once, together. And Numba loads cached code only once its
whole compiler is imported; here that takes LLVM and the two small C libraries that the code calls.
"""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np

_SETTINGS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NEEDLESS_PASSES = ("InlineClosureLikes", "NopythonRewrites", "WithLifting")
"""They serve comprehensions, array expressions and `with`, which our loops lack, and are slow."""
_CODE_SETTINGS = ("OPT", "BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "LOOP_VECTORIZE")
_WRAPPER_PREFIX = "_ZN7cpython"

_undeclared: deque[Callable[[], None]] = deque()


class _ImportedOnUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


types: Any = _ImportedOnUse("numba.types")
cgutils: Any = _ImportedOnUse("numba.core.cgutils")


class MachineCode(NamedTuple):
    object_file: bytes
    entry_point: str
    imported_symbols: list[str]
    constants: dict[str, list[Any]]
    """The Python objects that the code refers to, by the symbol of their environment."""
    is_relocatable: bool
    """False if it holds addresses that are valid only in this process."""


# Compiling


def declare_later(declaration: Callable[[], None]) -> None:
    """Have this tell Numba of a function or type before anything more is compiled."""
    _undeclared.append(declaration)


@cache
def _settings() -> dict[str, Any]:
    from numba.core.compiler import CompilerBase, DefaultPassBuilder

    def define_pipelines(compiler: Any) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(compiler.state)
        manager.passes[:] = [each for each in manager.passes if each[0].__name__ not in _NEEDLESS_PASSES]
        manager.finalize()
        return [manager]

    return _SETTINGS | {
        "pipeline_class": type("Compiler", (CompilerBase,), {"define_pipelines": define_pipelines})
    }


def declare_helper(called: Any, function: Callable[..., Any], options: dict[str, Any]) -> None:
    from numba.extending import overload

    # Unlike `njit`, this compiles once for each set of types and not again for each constant argument.
    # Unless it is set, `forceinline` passes down to every callee, and one huge function is slow to optimise.
    jit_options = {"no_cpython_wrapper": True, "forceinline": False} | _settings() | options
    inline = jit_options.pop("inline", "never")
    overload(called, jit_options=jit_options, inline=inline, strict=False)(lambda *_, **__: function)


def declare_intrinsic(function: Callable[..., Any]) -> None:
    from numba.core.registry import cpu_target
    from numba.extending import intrinsic

    declared, context = intrinsic(function), cpu_target.typing_context
    context.refresh()
    context.insert_global(function, context.resolve_value_type(declared))


def compile_code(function: Callable[..., Any], options: dict[str, Any], arguments: tuple) -> MachineCode:
    from unittest.mock import patch

    import numba
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler_lock import global_compiler_lock

    dispatcher = numba.njit(**_settings() | options)(function)
    codegen = dispatcher.targetctx.codegen()
    library_class = type("Library", (_LinkedOnce, JITCodeLibrary), {})
    with global_compiler_lock:
        while _undeclared:
            _undeclared.popleft()()
        dispatcher.targetctx.refresh()
        with (
            # Helpers have no machine code of their own in which to set an environment.
            patch.multiple(codegen, _library_class=library_class, set_env=lambda *_: None),
            # Each pass describes each function's arguments, field by field, for listeners that we lack.
            patch.object(numba.types.Record, "__repr__", str),
        ):
            dispatcher.compile(tuple(map(numba.typeof, arguments)))
    (result,) = dispatcher.overloads.values()
    declared = (symbol.name for symbol in _symbols(result.library._final_module) if symbol.is_declaration)
    environments = (result.environment, *result._find_referenced_environments())
    return MachineCode(
        result.library._get_compiled_object(),
        result.fndesc.llvm_cpython_wrapper_name,
        [name for name in declared if not name.startswith("llvm.")],
        {environment.env_name: environment.consts for environment in environments},
        not result.library.has_dynamic_globals,
    )


class _LinkedOnce:
    """Makes a Numba library keep a helper as it was written, until a loop links in all that it calls."""

    def _optimize_functions(self: Any, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self: Any) -> None:
        """Numba would first inline unoptimised code, to prune reference counts that we do not keep."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def finalize(self: Any) -> None:
        own = {symbol.name for symbol in _symbols(self._final_module) if not symbol.is_declaration}
        if not any(name.startswith(_WRAPPER_PREFIX) for name in own):
            self._finalized = True
            return
        self._link_callees()
        for function in self.get_defined_functions():
            if function.name not in own:
                function.linkage = "internal"  # with every caller known, LLVM may simplify the arguments
        for variable in self._final_module.global_variables:
            if variable.name not in own and variable.linkage == llvm.Linkage.common:
                variable.linkage = "linkonce_odr"  # dropped if unused, as most helpers' environments are
        super().finalize()  # type: ignore[misc]

    def _get_module_for_linking(self: Any, *, alone: bool = False) -> Any:
        if not alone:  # Numba's own libraries expect a callee to bring its callees
            self._link_callees()
            self._shared_module = None
        return super()._get_module_for_linking()  # type: ignore[misc]

    def _link_callees(self: Any) -> None:
        # Callers go first, since the linker drops a function that nothing calls yet.
        for library in reversed(self._callees({})):
            options = {"alone": True} if isinstance(library, _LinkedOnce) else {}
            self._final_module.link_in(library._get_module_for_linking(**options), preserve=True)
        self._linking_libraries.clear()

    def _callees(self: Any, found: dict[Any, None]) -> dict[Any, None]:
        for library in self._linking_libraries:
            if library not in found:
                if isinstance(library, _LinkedOnce):
                    library._callees(found)
                found[library] = None
        return found


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]


# Loading


@cache
def toolchain() -> tuple[object, ...]:
    """All that machine code depends on, apart from our own source."""
    settings = [os.environ.get(f"NUMBA_{name}") for name in _CODE_SETTINGS]
    numba_version = Path(_numba_folder(), "_version.py").read_bytes()
    versions = sys.version, np.__version__, llvmlite.__version__, numba_version
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return versions, processor, settings


def load_code(code: MachineCode, function: Callable[..., Any]) -> Callable[..., Any]:
    functions = _start_runtime()
    target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target)
    if not all(map(llvm.address_of_symbol, code.imported_symbols)):
        import_module("numba.core.registry").cpu_target.target_context.refresh()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    environments = []
    for symbol, constants in code.constants.items():
        environments.append(environment := functions.Environment(function.__globals__))
        environment.consts[:] = constants
        ctypes.c_void_p.from_address(engine.get_global_value_address(symbol)).value = id(environment)
    address, module = engine.get_function_address(code.entry_point), sys.modules[function.__module__]
    return functions.make_function(
        module, function.__name__, "", address, environments[0], (engine, environments)
    )


@cache
def _start_runtime() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    helpers, functions = _extension("numba._helperlib"), _extension("numba._dynfunc")
    for name, address in (helpers.c_helpers | functions.c_helpers).items():
        llvm.add_symbol(f"numba_{name}", address)
    return functions


def _extension(name: str) -> Any:
    """One of Numba's C libraries, without the package around it."""
    if "numba" in sys.modules:
        return import_module(name)
    spec: Any = PathFinder.find_spec(name, [_numba_folder()])
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def _numba_folder() -> str:
    spec: Any = find_spec("numba")
    return spec.submodule_search_locations[0]
