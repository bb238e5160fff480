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
from featurize.schema import SECOND, SNAPSHOT
from models.classes import CLASSES, NORMAL
from models.costs import CUP_COSTS
from models.model_file import load_model
from models.tables.addresses import address_halves
from models.verdicts import SnapshotScores

EPOCH = 1_700_000_000
HOLD = 2
ATTACKER, VICTIM = "198.18.0.66", "198.18.1.1"

_JUDGED = np.dtype(
    [("snapshot", SNAPSHOT), ("verdict", "u1"), ("confidence", "f4"), ("new", "?")], align=True
)


def connections(times, attack, source=ATTACKER, host=VICTIM, port=80, confidence=0.99, new=True, **columns):
    """One snapshot of each of these times, in seconds. An address is text, or (text, offsets from it)."""
    rows = np.zeros(len(times), _JUDGED)
    snapshots = rows["snapshot"]
    snapshots["start"] = snapshots["end"] = EPOCH * SECOND + (np.asarray(times) * SECOND).astype(np.int64)
    snapshots["snapshot_time"] = snapshots["snapshot_clock"] = snapshots["start"] + HOLD * SECOND
    snapshots["flow_id"] = snapshots["start"] % (1 << 51)
    for name, address in (("src_ip", source), ("dest_ip", host)):
        text, offsets = address if isinstance(address, tuple) else (address, 0)
        snapshots[name]["high"], snapshots[name]["low"] = address_halves(ip_address(text))
        snapshots[name]["low"] += np.asarray(offsets, np.uint64)
    snapshots["dest_port"] = port
    for name, value in ({"src_port": 40_000, "ip_protocol": TCP, "src_packets": 1} | columns).items():
        snapshots[name] = value
    rows["verdict"], rows["confidence"], rows["new"] = CLASSES.index(attack), confidence, new
    return rows


def spread(count, seconds, start=0):
    return start + np.arange(count) * seconds / count


@cache
def _model():
    return load_model("kdd99")


class Sensor:
    """An alerter whose lines are kept as parsed events."""

    def __init__(self, costs=CUP_COSTS, interfaces=(), **settings):
        self.text = []
        file = SimpleNamespace(write=self.text.append, is_terminal=False)
        self.alerter = Alerter(Policy(_model(), costs, **settings), OutputLog(file, "alerts"), interfaces)

    @property
    def alerts(self):
        return [json.loads(line) for line in self.text]

    def feed(self, *parts, batch=4096):
        rows = np.concatenate(parts, dtype=_JUDGED)
        order = np.argsort(rows["snapshot"]["snapshot_clock"], kind="stable")
        for start in range(0, len(rows), batch):
            part = rows.take(order[start : start + batch])
            probabilities = np.zeros((len(part), len(CLASSES)), np.float32)
            probabilities[:, NORMAL] = 1 - part["confidence"]
            probabilities[np.arange(len(part)), part["verdict"]] += part["confidence"]
            scores = SnapshotScores(probabilities, part["verdict"].copy(), part["new"].copy())
            self.alerter.observe(part["snapshot"].copy(), scores)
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


def blamed(alerts):
    """Each incident once, as (scope, the address it is about, class)."""
    return {
        (scope, {"source": alert["src_ip"], "victim": alert["dest_ip"]}.get(scope), alert["ids"]["class"])
        for alert in alerts
        for scope in [incident(alert)["scope"]]
    }
