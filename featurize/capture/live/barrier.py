"""A memory barrier, for the ring that the kernel fills from another processor."""

from typing import Any

from featurize.jit import compiled, intrinsic, types


@intrinsic
def _fence(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("acq_rel")
        return context.get_dummy_value()

    return types.void(), generate


@compiled
def memory_barrier() -> None:
    """Acquire and release: reads before it are done before any read or write after it."""
    _fence()
