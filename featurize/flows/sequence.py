"""TCP payload counted by sequence number, so that repeats count once and uncaptured bytes still count."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import ACK, FIN, RST, SYN

_TRUSTED_GAP = 1 << 16
"""One packet may claim that we missed this many bytes. A longer gap needs a second packet to agree."""

_LONGEST_GAP = 1 << 28
_MOST_IN_FLIGHT = 1 << 24
_LONGEST_STRIDE = 1 << 20


@helper(forceinline=True)
def count_segment(sender: Any, packet: Any) -> int:
    """Account for a segment. Returns how many sequence numbers it showed to be newly used."""
    flags = packet.tcp_flags
    if flags & RST:
        return 0
    begin = np.uint32(packet.sequence + (1 if flags & SYN else 0))
    gap = _distance(sender.next_sequence, begin)
    # Until an end has spoken, its position rests on the peer's acknowledgement alone.
    first_word = sender.packets == 0 and sender.sent == 0 and not 0 <= gap <= _TRUSTED_GAP
    if not sender.sequence_known or first_word:
        _begin_at(sender, begin)
    length = packet.payload_bytes + (1 if flags & FIN else 0)
    end = np.uint32(begin + length)
    fresh = _move_to(sender, end, length, False)
    if flags & FIN and sender.next_sequence == end and sender.sent > 0:
        sender.fin_counted = True
    return fresh


@helper(forceinline=True)
def count_acknowledgement(peer: Any, packet: Any) -> int:
    """Account for what a segment says that the other end has sent."""
    if packet.tcp_flags & (ACK | RST) != ACK:
        return 0
    if not peer.sequence_known:
        _begin_at(peer, packet.acknowledgement)
    return _move_to(peer, packet.acknowledgement, 0, True)


@helper(forceinline=True)
def unseen_payload(sender: Any, packet: Any) -> Any:
    """How many of a counted segment's last bytes are new to us. A tap may show their ACK before them."""
    end = np.uint32(packet.sequence + (1 if packet.tcp_flags & SYN else 0) + packet.payload_bytes)
    unseen = min(_distance(sender.seen_sequence, end), np.int64(packet.payload_bytes))
    if unseen <= 0 or packet.tcp_flags & RST or _distance(end, sender.next_sequence) < 0:
        return 0
    sender.seen_sequence = end
    return unseen


@helper(forceinline=True)
def unacknowledged_payload(peer: Any, packet: Any) -> Any:
    """How much of the peer's payload we have had beyond a segment's ACK. Negative if we have had less."""
    return _distance(packet.acknowledgement, peer.seen_sequence) if packet.tcp_flags & ACK else 0


@helper(forceinline=True)
def acknowledges_recent_data(peer: Any, packet: Any) -> bool:
    return 0 <= _distance(packet.acknowledgement, peer.next_sequence) < _MOST_IN_FLIGHT


@helper(forceinline=True)
def _distance(earlier: Any, later: Any) -> Any:
    return np.int64(np.int32(later - earlier))


@helper(forceinline=True)
def _begin_at(end: Any, position: Any) -> None:
    end.first_sequence = end.next_sequence = end.seen_sequence = end.far_sequence = position
    end.sequence_known = True


@helper(forceinline=True)
def _move_to(end: Any, position: Any, length: int, acknowledged: bool) -> int:
    step = _distance(end.next_sequence, position)
    if step <= 0 or end.fin_counted:
        return 0
    if step - length > _TRUSTED_GAP:
        beyond_claim = _distance(end.far_sequence, position)
        if length > 0:
            # Data makes the claim. A repeat of it is no witness, but the data that follows is.
            witnessed = 0 < beyond_claim <= length + _TRUSTED_GAP
            end.far_sequence = position
        elif acknowledged and end.packets == 0:
            # Of an end that we never hear, the next acknowledgement is the only witness.
            witnessed = 0 < beyond_claim <= _LONGEST_STRIDE and step <= _MOST_IN_FLIGHT
            end.far_sequence = position
        else:
            witnessed = acknowledged and beyond_claim == 0
        if not witnessed or step > _LONGEST_GAP:
            return 0
    end.sent += np.uint64(step)
    end.next_sequence = position
    return step
