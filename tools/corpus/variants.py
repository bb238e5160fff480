"""Every variant by name."""

from collections.abc import Callable
from functools import partial

from tools.corpus.attacks import (
    escalation,
    exhaustion,
    floods,
    guessing,
    malformed,
    mixtures,
    overload,
    paths,
    probes,
    reflection,
)
from tools.corpus.attacks.attack import Act, Variant, perform
from tools.corpus.ordinary import (
    accounts,
    clients,
    days,
    held,
    load,
    lookups,
    monitoring,
    retries,
    searching,
    servers,
    streams,
    tunnels,
)
from tools.corpus.traffic.scene import Scene


def _alone(name: str, variant: Variant, scene: Scene) -> list[Act]:
    return [perform(name, variant, scene)]


_SINGLE: dict[str, Variant] = {
    name: variant
    for module in (probes, paths, floods, reflection, overload, exhaustion, malformed, guessing, escalation)
    for name, variant in module.VARIANTS.items()
}
ATTACKS: dict[str, Callable[[Scene], list[Act]]] = {
    **{name: partial(_alone, name, variant) for name, variant in _SINGLE.items()},
    **{name: partial(mixture, _SINGLE) for name, mixture in mixtures.VARIANTS.items()},
}
_JOBS = (clients, searching, streams, accounts, retries, tunnels, held)
ORDINARY: dict[str, Callable[[Scene], None]] = {
    name: variant
    for module in (monitoring, servers, load, lookups, days, *_JOBS)
    for name, variant in module.VARIANTS.items()
}
MAY_START_LATE = frozenset(name for module in _JOBS for name in module.VARIANTS)
"""Variants that are as ordinary when they begin in the middle of a capture."""
NOISY = frozenset(name for name in (*ATTACKS, *ORDINARY) if name.endswith("-amid-noise"))
LARGE = (
    "probe-all-ports",
    "dos-sustained",
    "normal-steady-load",
    "normal-day-gateway",
    "normal-retry-loop-long",
)
"""Variants that fill the windows. They are long, so fewer are made."""
