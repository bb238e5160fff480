"""The declared windows, worked out slowly from a plain list of events."""

from math import exp

import numpy as np

from featurize.schema import SECOND
from featurize.windows.declarations import WINDOWS
from featurize.windows.events import COUNTED, EVENTS, measure
from featurize.windows.memory import TICK, TICKS_PER_SECOND
from featurize.windows.terms import SPAN_SECONDS, Distinct, Event, Key, Percent, Sum
from tests.support.decoded import readable

CHECKED = [window for window in WINDOWS if type(window.reducer) in (Sum, Distinct, Percent)]
NEED_NEW_TARGET = (Event.FIRST_TOUCH, Event.FIRST_FAILURE, Event.NEWCOMER)


def keys_of(row, turned):
    source, host = (row["dest_ip"], row["src_ip"]) if turned else (row["src_ip"], row["dest_ip"])
    port = row["ip_protocol"], row["src_port" if turned or row["protocol_type"] == "icmp" else "dest_port"]
    subnet = subnet_of(host)
    return {
        Key.TARGET: (source, host, port),
        Key.PAIR: (source, host),
        Key.SWEEP: (source, port),
        Key.REACH: (source, subnet),
        Key.SOURCE: source,
        Key.NEIGHBOURS: (subnet_of(source), subnet),
        Key.SERVICE: (host, port),
        Key.HOST: host,
        Key.SUBNET_PORT: (subnet, port),
        Key.SUBNET: subnet,
        Key.TAP: None,
    }


def subnet_of(address):
    return address.rpartition(":" if ":" in address else ".")[0]


def events_of(snapshots):
    """For each snapshot: its clock, its keys, and the amount of each event."""
    counted, targets, log = {}, set(), []
    for snapshot in snapshots.view(np.recarray):
        if snapshot.first:
            counted[snapshot.slot] = np.zeros(1, COUNTED).view(np.recarray)[0]
        amounts = np.zeros(EVENTS)
        measure(snapshot, counted[snapshot.slot], amounts)
        keys = keys_of(readable(snapshot), counted[snapshot.slot].turned)
        amounts[list(NEED_NEW_TARGET) if keys[Key.TARGET] in targets else Event.REVISIT] = 0
        if amounts[Event.CONNECTION]:
            targets.add(keys[Key.TARGET])
        log.append((int(snapshot.snapshot_clock), keys, amounts))
    return log


def value_of(reducer, keys, log, now):
    if isinstance(reducer, Percent):
        return min(
            100, 100 * value_of(reducer.part, keys, log, now) / (value_of(reducer.whole, keys, log, now) + 2)
        )
    weights = {}
    for number, (clock, other_keys, amounts) in enumerate(log):
        if other_keys[reducer.key] == keys[reducer.key] and amounts[reducer.event]:
            weight = exp((clock // TICK - now // TICK) / TICKS_PER_SECOND / SPAN_SECONDS[reducer.span])
            if isinstance(reducer, Distinct):
                weights[other_keys[reducer.member]] = weight
            else:
                weights[number] = weight * amounts[reducer.event]
    return sum(weights.values())


def expected_ranges(snapshots):
    """A row decays only when it is used, so a reading is of some moment in the second after its snapshot."""
    log, kept = events_of(snapshots), {}
    for snapshot, (clock, keys, amounts) in zip(snapshots, log, strict=True):
        if snapshot["first"]:
            kept[snapshot["slot"]] = {}
        columns = kept[snapshot["slot"]]
        known = [entry for entry in log if entry[0] < clock + SECOND]
        for window in CHECKED:
            if any(amounts[event] > 0 for event in window.on) and not (
                window.background and window.name in columns
            ):
                values = [value_of(window.reducer, keys, known, now) for now in (clock, clock + SECOND)]
                low, high = columns.get(window.name, (0, 0))
                columns[window.name] = max(low, min(values)), max(high, max(values))
        yield {window.name: columns.get(window.name, (0, 0)) for window in CHECKED}
