"""What a snapshot brings that its connection's earlier ones did not."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import TCP
from featurize.schema import END_REASONS, OUTCOMES
from featurize.windows.plan import event_mask
from featurize.windows.terms import Event

EVENTS = len(Event)
NEED_NEW_TARGET = event_mask((Event.FIRST_TOUCH, Event.FIRST_FAILURE, Event.NEWCOMER))
NEED_KNOWN_TARGET = event_mask((Event.REVISIT,))
RARE = event_mask((Event.FAILURE, Event.GUESS, Event.BRIEF_LOGIN))

COUNTED = np.dtype(
    [
        ("kilobytes", "u4"),
        ("requests", "u4"),
        ("new_refusals", "u4"),
        ("alike_replies", "u2"),
        ("trickles", "u2"),
        ("wrong_fragments", "u2"),
        ("login_guesses", "u2"),
        ("authenticated", "?"),
        ("brief_login", "?"),
        ("open", "?"),
        ("stalled", "?"),
        ("turned", "?"),
    ],
    align=True,
)
"""How much of a connection has been counted so far."""

_SERVED, _EMPTY, _ONE_WAY, _REPLY = (OUTCOMES.index(name) for name in ("served", "empty", "one_way", "reply"))
_END_OF_INPUT = END_REASONS.index("end_of_input")
_KILOBYTE = 1000


@helper
def measure(snapshot: Any, counted: Any, amounts: np.ndarray) -> int:
    """Write how much there is of each event, and return a bit for each that there is any of."""
    for event in range(EVENTS):
        amounts[event] = 0
    if snapshot.first:
        counted.turned = snapshot.unsolicited or snapshot.src_packets == 0
    if snapshot.outcome != _REPLY:
        if snapshot.first:
            _measure_opening(snapshot, amounts)
        _measure_progress(snapshot, counted, amounts)
    events = 0
    for event in range(EVENTS):
        events |= (amounts[event] != 0) << event
    return events


@helper(forceinline=True)
def _measure_opening(snapshot: Any, amounts: np.ndarray) -> None:
    unsolicited, outcome = snapshot.unsolicited != 0, snapshot.outcome
    is_stream = snapshot.ip_protocol == TCP and not unsolicited
    amounts[Event.STREAM.value] = is_stream and outcome in (_SERVED, _EMPTY, _ONE_WAY)
    amounts[Event.ONE_WAY_STREAM.value] = is_stream and outcome == _ONE_WAY
    if snapshot.src_packets == 0 and not unsolicited:
        return
    failed, unrewarded = snapshot.failed != 0 or unsolicited, snapshot.unrewarded != 0 or unsolicited
    slight = snapshot.slight != 0 or unsolicited
    amounts[Event.CONNECTION.value] = amounts[Event.REVISIT.value] = 1
    amounts[Event.FAILURE.value] = amounts[Event.FIRST_FAILURE.value] = failed
    amounts[Event.UNREWARDED.value] = amounts[Event.NEWCOMER.value] = unrewarded
    amounts[Event.FIRST_TOUCH.value] = slight
    amounts[Event.ANSWER.value] = outcome in (_SERVED, _EMPTY)
    amounts[Event.USE.value] = not slight and not failed
    amounts[Event.FUTILE_PACKET.value] = (1 + snapshot.peak_repeats) * failed
    amounts[Event.UNSOLICITED.value] = unsolicited


@helper(forceinline=True)
def _measure_progress(snapshot: Any, counted: Any, amounts: np.ndarray) -> None:
    if snapshot.unsolicited:
        kilobytes = np.uint32(snapshot.dst_bytes // np.uint64(_KILOBYTE) + np.uint64(1))
        amounts[Event.UNSOLICITED_KILOBYTE.value] = _rise(counted.kilobytes, kilobytes)
        counted.kilobytes = kilobytes
    amounts[Event.BAD_FRAGMENT.value] = _rise(counted.wrong_fragments, snapshot.wrong_fragment)
    counted.wrong_fragments = snapshot.wrong_fragment
    if counted.turned:
        return
    # A connection that was served asked for something, even if its payload does not show what.
    requests = max(np.int64(snapshot.requests), np.int64(snapshot.outcome == _SERVED))
    amounts[Event.REQUEST.value] = _rise(counted.requests, requests)
    amounts[Event.NEW_REFUSAL.value] = _rise(counted.new_refusals, snapshot.new_refusals)
    amounts[Event.ALIKE_REPLY.value] = _rise(counted.alike_replies, snapshot.alike_replies)
    amounts[Event.TRICKLE.value] = _rise(counted.trickles, snapshot.trickles)
    amounts[Event.GUESS.value] = _rise(counted.login_guesses, snapshot.login_guesses)
    amounts[Event.LOGIN.value] = snapshot.authenticated > counted.authenticated
    amounts[Event.SETTLED_LOGIN.value] = amounts[Event.GUESS.value] + amounts[Event.LOGIN.value]
    amounts[Event.BRIEF_LOGIN.value] = snapshot.brief_login > counted.brief_login
    counted.requests, counted.new_refusals = requests, snapshot.new_refusals
    counted.alike_replies, counted.trickles = snapshot.alike_replies, snapshot.trickles
    counted.login_guesses = snapshot.login_guesses
    counted.authenticated |= snapshot.authenticated != 0
    counted.brief_login |= snapshot.brief_login != 0

    is_open = stays_open(snapshot)
    stalled = is_open and snapshot.stalled != 0
    amounts[Event.OPEN.value] = np.int64(is_open) - np.int64(counted.open)
    amounts[Event.STALL.value] = np.int64(stalled) - np.int64(counted.stalled)
    counted.open, counted.stalled = is_open, stalled


@helper(forceinline=True)
def stays_open(snapshot: Any) -> bool:
    """The end of the input closes nothing, or a file would count fewer open connections than a live link."""
    return snapshot.still_open != 0 and (not snapshot.final or snapshot.end_reason == _END_OF_INPUT)


@helper(forceinline=True)
def _rise(before: Any, now: Any) -> Any:
    return max(np.int64(now) - np.int64(before), 0)
