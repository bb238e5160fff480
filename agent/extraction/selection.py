"""Which frames are an incident's."""

from ipaddress import ip_network

import numpy as np

from agent.alert_log.incident import Incident, Values
from agent.alerting.incidents.thresholds import END_AFTER
from agent.cli.setting_values import Network
from agent.errors import SettingsError
from featurize.decode.endpoints import endpoints_of
from featurize.packets import NO_TIME, FrameBatch
from featurize.schema import SECOND
from models.tables.addresses import address_halves

# An attack's first tries pass unflagged, and the slower it is the longer they go on. Its last may pass too.
_TRIES_BEFORE, _TRIES_AFTER = 50, 3
_LEAST_LEAD, _LEAST_CROWD_LEAD, _LONGEST_LEAD = 60 * SECOND, 5 * SECOND, 3600 * SECOND
_LEAST_TAIL = SECOND
_REPEATS = 2
"""With this many connections to each listed value, the tries that went unflagged hardly had others."""
_REMEMBERED = 1 << 20
_NEVER = np.iinfo(np.int64).max


class Selection:
    """Frames between its sources and its targets' ports at its time, and the rest of those connections."""

    def __init__(self, incident: Incident) -> None:
        self._sources = _networks(incident.attacker, incident.sources, incident)
        self._targets = _networks(incident.victim, incident.targets, incident)
        if self._sources is None and self._targets is None:
            raise SettingsError(
                f"incident {incident.uid} is a summary of many sources and targets, so its packets cannot be"
                " told from the rest"
            )
        has_few_ports = _is_complete(incident.ports, incident) and incident.kind != "protocol_scan"
        self._ports = incident.ports.first if has_few_ports else None
        pace = (incident.end - incident.start) // max(incident.connections, 1)
        least_lead = _LEAST_CROWD_LEAD if self._sources is None else _LEAST_LEAD
        self._start = incident.start - min(max(_TRIES_BEFORE * pace, least_lead), _LONGEST_LEAD)
        self._end = self._last_time = incident.latest_end + min(
            max(_TRIES_AFTER * pace, _LEAST_TAIL), END_AFTER
        )
        self._any_port_from = _NEVER
        if incident.logins_succeeded and self._sources:  # what an intruder does next, such as a download
            self._any_port_from = incident.start
            self._end = self._last_time = incident.latest_end + END_AFTER
        self._connections, self._datagrams = _Digests(), _Digests()

    def pick(self, batch: FrameBatch) -> FrameBatch:
        """Takes a capture's batches in order."""
        times = batch.frames["time"]
        in_reach = (times >= self._start) | (times == NO_TIME)
        if not (in_reach & (times <= self._last_time + END_AFTER)).any():
            return FrameBatch(batch.frames[:0], batch.data)
        frames = batch.frames if in_reach.all() else batch.frames.compress(in_reach)
        rows = endpoints_of(FrameBatch(frames, batch.data))
        times = frames["time"][rows["frame"]]
        any_port = ~rows["has_ports"] | (times >= self._any_port_from)
        is_ours = self._matches(rows, any_port, "src", "dest") | self._matches(rows, any_port, "dest", "src")
        picked = is_ours & (times <= self._end)
        self._connections.add(rows["connection"][picked])
        later = np.flatnonzero(is_ours & ~picked)
        later = later[self._connections.holds(rows["connection"][later])]
        picked[later[: self._until_silence(times[later])]] = True
        # Only the first fragment of a tunnel's packet shows who is inside.
        fragments = np.flatnonzero(rows["datagram"])
        self._datagrams.add(rows["datagram"][fragments[picked[fragments]]])
        rest = fragments[~rows["has_ports"][fragments] & (times[fragments] <= self._last_time)]
        picked[rest] |= self._datagrams.holds(rows["datagram"][rest])
        wanted = np.zeros(len(frames), bool)
        wanted[rows["frame"][picked]] = True
        return FrameBatch(frames.compress(wanted), batch.data)

    def _matches(self, rows: np.ndarray, any_port: np.ndarray, source: str, target: str) -> np.ndarray:
        matches = _is_among(rows, source, self._sources) & _is_among(rows, target, self._targets)
        if self._ports is not None:
            matches &= np.isin(rows[f"{target}_port"], self._ports) | any_port
        return matches

    def _until_silence(self, times: np.ndarray) -> int:
        """How many come before a silence, after which the same ports would be new connections."""
        latest = np.maximum.accumulate(np.append(self._last_time, times))
        count = int(np.append(np.diff(latest) > END_AFTER, True).argmax())
        self._last_time = int(latest[count])
        return count


class _Digests:
    """A set of fixed size, in which a new member may push out an old one."""

    def __init__(self) -> None:
        self._slots = np.zeros(_REMEMBERED, np.uint64)

    def add(self, digests: np.ndarray) -> None:
        self._slots[self._places(digests)] = digests

    def holds(self, digests: np.ndarray) -> np.ndarray:
        return self._slots[self._places(digests)] == digests

    def _places(self, digests: np.ndarray) -> np.ndarray:
        return (digests >> 32).astype(np.intp) % _REMEMBERED


def _is_complete(values: Values, incident: Incident) -> bool:
    return values.total <= len(values.first) and (
        values.total <= 1 or incident.connections >= _REPEATS * values.total
    )


def _networks(named: str | None, values: Values, incident: Incident) -> list[Network] | None:
    """None for any address."""
    if named is None and not (values.first and _is_complete(values, incident)):
        return None
    return [ip_network(text) for text in ([named] if named else values.first)]


def _is_among(rows: np.ndarray, side: str, networks: list[Network] | None) -> np.ndarray:
    found = np.full(len(rows), networks is None)
    high, low = rows[f"{side}_high"], rows[f"{side}_low"]
    for network in networks or ():
        (first_high, first_low), (last_high, last_low) = map(address_halves, (network[0], network[-1]))
        found |= (low >= first_low) & (low <= last_low) & (high >= first_high) & (high <= last_high)
    return found
