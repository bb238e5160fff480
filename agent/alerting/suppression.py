"""Which connections the operator's rules keep from alerting. Time does not grow with the number of rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agent.cli.setting_values import MAX_PORT, Suppression
from models.classes import CLASSES
from models.prefixes import NO_PREFIX, Prefixes

_ANY_PORT = MAX_PORT + 1
_ANY_CLASS = (1 << len(CLASSES)) - 1


class Suppressions:
    def __init__(self, rules: Sequence[Suppression]) -> None:
        self._sources = Prefixes(rule.src_ip for rule in rules if rule.src_ip is not None)
        self._targets = Prefixes(rule.dest_ip for rule in rules if rule.dest_ip is not None)
        self._names_ports = any(rule.dest_port is not None for rule in rules)
        classes: dict[int, int] = defaultdict(int)
        for rule in rules:
            key = self._key(
                NO_PREFIX if rule.src_ip is None else self._sources.numbers[rule.src_ip],
                NO_PREFIX if rule.dest_ip is None else self._targets.numbers[rule.dest_ip],
                _ANY_PORT if rule.dest_port is None else rule.dest_port,
            )
            classes[key] |= _ANY_CLASS if rule.attack is None else 1 << CLASSES.index(rule.attack)
        self._keys = np.array(sorted(classes), np.int64)
        self._classes = np.array([classes[key] for key in sorted(classes)], np.uint8)

    def match(self, connections: np.ndarray, attacks: np.ndarray) -> np.ndarray:
        """Which of these connections, taken to be of these classes, any rule matches."""
        classes = np.zeros(len(connections), np.uint8)
        if len(self._keys):
            ports = [_ANY_PORT, connections["dest_port"]] if self._names_ports else [_ANY_PORT]
            targets = list(_each_enclosing(self._targets, connections["dest_ip"]))
            for sources in _each_enclosing(self._sources, connections["src_ip"]):
                for keys in (self._key(sources, target, port) for target in targets for port in ports):
                    places = self._keys.searchsorted(keys, "right") - 1
                    classes |= self._classes[places] * (self._keys[places] == keys)
        return classes >> attacks & 1 == 1

    def _key(self, source: Any, target: Any, port: Any) -> Any:
        return (source * (len(self._targets) + 1) + target) * (_ANY_PORT + 1) + port


def _each_enclosing(prefixes: Prefixes, addresses: np.ndarray) -> Iterator[np.ndarray]:
    """The networks around each address, from the narrowest out to NO_PREFIX, which stands for any."""
    numbers = prefixes.longest(addresses)
    while numbers.any():
        yield numbers
        numbers = prefixes.enclosing[numbers]
    yield numbers
