"""Which labelled attacks an alert named, how soon, and which incidents were false."""

from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple


class Attack(NamedTuple):
    """The connections of one class from one source or, if they have many, against one victim."""

    source: str
    """The capture or file that holds it."""
    attack_class: str
    subject: str
    connections: int
    named_as: str | None = None
    """The class in the first alert about it. Without an alert, this and the next two are None."""
    tries: int | None = None
    """Its connections that had begun by then."""
    seconds: float | None = None
    """From its first packet."""


class FalseIncident(NamedTuple):
    source: str
    attack_class: str
    headline: str


class IncidentCounts(NamedTuple):
    opened: int
    attacks: list[Attack]
    false_incidents: list[FalseIncident]
    """Those whose source or victim has only normal connections in their time, or unlabelled ones besides."""

    @property
    def named(self) -> list[Attack]:
        return [attack for attack in self.attacks if attack.named_as]

    @property
    def named_with_class(self) -> int:
        return sum(attack.named_as == attack.attack_class for attack in self.attacks)

    def median(self, field: str) -> float | None:
        return median(getattr(attack, field) for attack in self.named) if self.named else None

    def as_json(self) -> dict[str, Any]:
        return {
            "opened": self.opened,
            "false_incidents": len(self.false_incidents),
            "attacks": len(self.attacks),
            "attacks_named": len(self.named),
            "attacks_named_with_class": self.named_with_class,
            "median_tries_to_first_alert": self.median("tries"),
            "median_seconds_to_first_alert": self.median("seconds"),
            "per_attack": [attack._asdict() for attack in self.attacks],
            "per_false_incident": [incident._asdict() for incident in self.false_incidents],
        }


def pool_incidents(parts: Sequence[IncidentCounts]) -> IncidentCounts:
    return IncidentCounts(
        sum(part.opened for part in parts),
        [attack for part in parts for attack in part.attacks],
        [incident for part in parts for incident in part.false_incidents],
    )
