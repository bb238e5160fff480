"""The terms in which windows are declared: keys, events, spans and reducers."""

from dataclasses import dataclass
from enum import IntEnum
from math import inf


class Key(IntEnum):
    """What the events of one count have in common. State files store these numbers."""

    TARGET = 0  # source, host and port
    PAIR = 1  # source and host
    SWEEP = 2  # source and port
    REACH = 3  # source and the host's subnet
    SOURCE = 4
    NEIGHBOURS = 5  # the source's subnet and the host's
    SERVICE = 6  # host and port
    HOST = 7
    SUBNET_PORT = 8  # the host's subnet, and the port
    SUBNET = 9
    TAP = 10  # everything


class Event(IntEnum):
    """What a snapshot can bring. `events.py` says how much of each it does."""

    CONNECTION = 0
    FAILURE = 1
    ANSWER = 2
    USE = 3  # a connection that carried something of substance
    UNREWARDED = 4  # no payload came back
    FUTILE_PACKET = 5
    UNSOLICITED = 6
    UNSOLICITED_KILOBYTE = 7
    STREAM = 8  # a TCP connection that was established
    ONE_WAY_STREAM = 9
    FIRST_TOUCH = 10  # these three need a target that is new to the source
    FIRST_FAILURE = 11
    NEWCOMER = 12  # unrewarded
    REVISIT = 13  # this needs a known one
    REQUEST = 14
    NEW_REFUSAL = 15
    ALIKE_REPLY = 16
    TRICKLE = 17
    GUESS = 18
    LOGIN = 19
    BRIEF_LOGIN = 20
    OPEN = 21  # these two are taken back when they no longer hold
    STALL = 22
    SETTLED_LOGIN = 23  # a guess or a good login
    BAD_FRAGMENT = 24


class Span(IntEnum):
    """An event's weight falls to 1/e over a span, so a steady rate gives the count of one span."""

    TWO_SECONDS = 0
    MINUTE = 1
    HOUR = 2
    DAY = 3
    NOW = 4


SPAN_SECONDS = (2.0, 60.0, 3600.0, 86_400.0, inf)


@dataclass(frozen=True)
class Sum:
    key: Key
    event: Event
    span: Span


@dataclass(frozen=True)
class Distinct(Sum):
    """Each member counts once, with the weight of its latest event."""

    member: Key


@dataclass(frozen=True)
class Presence(Sum):
    """The weight of the latest event, which a member keeps for `Distinct`."""


@dataclass(frozen=True)
class Routine(Sum):
    """A sum that takes in at most twice the usual rate, so that an attack does not soon become usual."""


@dataclass(frozen=True)
class Percent:
    part: Sum
    whole: Sum


@dataclass(frozen=True)
class Surge:
    """The present rate as a multiple of the usual one."""

    routine: Routine


@dataclass(frozen=True)
class Age:
    """Seconds since the key was first seen."""

    key: Key


Reducer = Sum | Percent | Surge | Age


@dataclass(frozen=True)
class Window:
    """A column. A connection reads it whenever it brings one of the events `on`, and keeps the highest value.

    Of a `background` window it keeps the first value instead. A record therefore holds all that spoke against
    its connection at any snapshot, and no more in its favour than was known then.
    """

    name: str
    reducer: Reducer
    unit: str
    phrase: str
    on: tuple[Event, ...]
    background: bool = False
