"""The first run's wait for the compiler: explaining it, and sharing the work among the cores."""

from collections.abc import Iterator
from contextlib import contextmanager

from agent.cli.messages import say
from featurize.jit.cache import cache_root, can_write
from featurize.jit.loop import Loop


@contextmanager
def announce_compiling(
    *,
    scores: bool = True,
    alerts: bool = False,
    records: bool = False,
    sliding_windows: bool = True,
    service: bool = False,
) -> Iterator[None]:
    """If the block meets a loop that is not in the cache, say so, and compile all that it will need."""

    def compile_ahead(loop: str) -> None:
        Loop.before_compiling = None
        if not can_write():
            say(f"compiling, as every run must while {cache_root()} cannot be written; see NUMBA_CACHE_DIR")
            return
        say("compiling for this machine, which can take 20 seconds; later runs start at once")
        from agent.cli.compile_workers import compile_stages

        # Packets come first, so by any later loop theirs are either ready or not needed.
        packets = loop.startswith("featurize.")
        compile_stages(
            flows=packets,
            windows=packets,
            sliding_windows=packets and (sliding_windows or records),
            decoding=packets,
            scores=scores,
            alerts=alerts,
            records=records or service,
            ring=service,
        )

    former, Loop.before_compiling = Loop.before_compiling, compile_ahead
    try:
        yield
    finally:
        Loop.before_compiling = former
