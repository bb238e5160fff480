"""Made-up judged connections, so that tests of alerting do not depend on any model's verdicts."""

import json
from functools import cache
from ipaddress import ip_address
from types import SimpleNamespace

import numpy as np

from agent.alerting.alerter import Alerter
from agent.outputs.logs import OutputLog
from agent.policy import Policy
from featurize.packets import TCP
from featurize.schema import COLUMNS, SECOND, SNAPSHOT
from models.assets import stacked_costs
from models.classes import CLASSES, NORMAL
from models.costs import CUP_COSTS, CostMatrix
from models.model_file import load_model
from models.tables.addresses import address_halves
from models.verdicts import SnapshotScores

EPOCH = 1_700_000_000
HOLD = 2
ATTACKER, VICTIM = "198.18.0.66", "198.18.1.1"
ESTABLISHED = {"outcome": "served", "flag": "SF", "src_packets": 8, "dst_packets": 8}

_JUDGED = np.dtype([("snapshot", SNAPSHOT), ("probabilities", "f4", len(CLASSES))], align=True)


def connections(
    times, attack, source=ATTACKER, host=VICTIM, port=80, confidence=0.9999, as_one=False, **columns
):
    """A connection at each of these times in seconds, or `as_one` a snapshot of one long connection.

    An address is text, or (text, offsets from it). `attack` is a class, or a share for each of several.
    """
    rows = np.zeros(len(times), _JUDGED)
    snapshots = rows["snapshot"]
    snapshots["start"] = snapshots["end"] = EPOCH * SECOND + (np.asarray(times) * SECOND).astype(np.int64)
    snapshots["snapshot_time"] = snapshots["snapshot_clock"] = snapshots["start"] + HOLD * SECOND
    snapshots["first"] = snapshots["final"] = snapshots["changed"] = True
    if as_one:
        snapshots["start"], snapshots["first"][1:], snapshots["final"][:-1] = (
            snapshots["start"][0],
            False,
            False,
        )
    snapshots["start_clock"] = snapshots["start"]
    for name, address in (("src_ip", source), ("dest_ip", host)):
        text, offsets = address if isinstance(address, tuple) else (address, 0)
        snapshots[name]["high"], snapshots[name]["low"] = address_halves(ip_address(text))
        snapshots[name]["low"] += np.asarray(offsets, np.uint64)
    snapshots["dest_port"] = port
    for name, value in ({"src_port": 40_000, "ip_protocol": TCP, "src_packets": 1} | columns).items():
        snapshots[name] = COLUMNS[name].names.index(value) if isinstance(value, str) else value
    snapshots["flow_id"] = (snapshots["start"].astype(np.uint64) + snapshots["src_ip"]["low"]) % (1 << 51)
    snapshots["slot"] = snapshots["flow_id"] % 65_521
    rows["probabilities"][:, NORMAL] = 1 - np.asarray(confidence)
    for name, share in ({attack: 1} if isinstance(attack, str) else attack).items():
        rows["probabilities"][:, CLASSES.index(name)] += share * np.asarray(confidence)
    return rows


def spread(count, seconds, start=0):
    return start + np.arange(count) * seconds / count


def scaled_costs(false_alarms=1, misses=1):
    values = CUP_COSTS.values.copy()
    values[NORMAL] *= false_alarms
    values[:, NORMAL] *= misses
    return CostMatrix(values)


def scan(count=1000, seconds=1, start=0, **details):
    return connections(spread(count, seconds, start), "probe", port=1 + np.arange(count), **details)


def guesses(times, **details):
    failed = {"port": 22, "login_failures": 1, "involves_login": 1}
    return connections(times, "r2l", **ESTABLISHED | failed | details)


def forged_flood(count, seconds, sources, seed=0, **details):
    offsets = np.random.default_rng(seed).integers(0, sources, count)
    return connections(spread(count, seconds), "dos", source=("10.0.0.0", offsets), **details)


@cache
def _model():
    return load_model("kdd99")


class Sensor:
    """An alerter whose lines are kept as parsed events."""

    def __init__(self, costs=CUP_COSTS, interfaces=(), is_terminal=False, **settings):
        self.text = []
        file = SimpleNamespace(write=self.text.append, is_terminal=is_terminal)
        self.alerter = Alerter(Policy(_model(), costs, **settings), OutputLog(file, "alerts"), interfaces)

    @property
    def alerts(self):
        return [json.loads(line) for line in self.text]

    def feed(self, *parts, batch=4096):
        rows = np.concatenate(parts, dtype=_JUDGED)
        order = np.argsort(rows["snapshot"]["snapshot_clock"], kind="stable")
        for start in range(0, len(rows), batch):
            part = rows.take(order[start : start + batch])
            snapshots, probabilities = part["snapshot"].copy(), part["probabilities"].copy()
            policy = self.alerter.policy
            costs = stacked_costs(policy.costs, policy.assets)[policy.assets.cost_numbers(snapshots)]
            verdicts = np.einsum("na,nap->np", probabilities, costs).argmin(axis=1).astype(np.uint8)
            self.alerter.observe(
                snapshots, SnapshotScores(probabilities, verdicts, verdicts > 0, probabilities)
            )
        return self

    def wait_until(self, seconds):
        self.alerter.advance(int((EPOCH + seconds) * SECOND))
        return self

    def finish(self):
        self.alerter.finish()
        return self.alerts


def alerts_for(*parts, batch=4096, **settings):
    return Sensor(**settings).feed(*parts, batch=batch).finish()


def incident(alert):
    return alert["ids"]["incident"]


def states(alerts):
    """The states of each incident's lines."""
    by_uid = {}
    for line in map(incident, alerts):
        by_uid.setdefault(line["uid"], []).append(line["state"])
    return list(by_uid.values())


def blamed(alerts):
    """Each incident once, as (scope, the address it is about, class)."""
    return {
        (scope, {"source": alert["src_ip"], "victim": alert["dest_ip"]}.get(scope), alert["ids"]["class"])
        for alert in alerts
        for scope in [incident(alert)["scope"]]
    }
