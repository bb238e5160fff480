"""Compiles in a child process, since the compiler never gives back the 300 MB that it takes."""

import subprocess
import sys

from numba.core import event

from agent.cli.settings import Settings
from agent.cli.warm_up import warm_up
from agent.policy import Policy, load_policy
from featurize.capture.live.blocks import compile_walk
from featurize.jit.cache import cache_root


class _NotCachedError(Exception):
    pass


class _Refusal(event.Listener):
    def on_start(self, _: event.Event) -> None:
        raise _NotCachedError

    def on_end(self, _: event.Event) -> None:
        pass


def load_compiled_code(policy: Policy) -> None:
    """Whatever the child could not leave in the cache is compiled here after all."""
    try:
        with event.install_listener("numba:compile", _Refusal()):
            _run_every_loop(policy)
    except _NotCachedError:
        if cache_root():
            quiet = subprocess.DEVNULL
            subprocess.call([sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet)
        _run_every_loop(policy)


def _run_every_loop(policy: Policy) -> None:
    warm_up(policy)
    compile_walk()


if __name__ == "__main__":
    _run_every_loop(load_policy(Settings()))
