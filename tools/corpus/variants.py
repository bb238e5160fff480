"""Every variant by name."""

from collections.abc import Callable

from tools.corpus.attacks import escalation, exhaustion, floods, guessing, malformed, probes
from tools.corpus.attacks.attack import Variant
from tools.corpus.ordinary import accounts, clients, monitoring, searching, servers, streams
from tools.corpus.traffic.scene import Scene

ATTACKS: dict[str, Variant] = {
    name: variant
    for module in (probes, floods, exhaustion, malformed, guessing, escalation)
    for name, variant in module.VARIANTS.items()
}
ORDINARY: dict[str, Callable[[Scene], None]] = {
    name: variant
    for module in (monitoring, servers, clients, searching, streams, accounts)
    for name, variant in module.VARIANTS.items()
}
LARGE = ("probe-all-ports", "dos-sustained")
"""Variants that fill the windows. They are long, so fewer are made."""


def class_of(variant: str) -> str:
    return variant.partition("-")[0]
