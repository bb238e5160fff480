"""EVE events made by hand, so that no test of their readers depends on a model."""

import json
from datetime import UTC, datetime

NEW_YEAR = 1_767_225_600
ATTACKER, TARGET = "10.0.0.9", "10.0.0.1"
_KINDS = {"probe": "port_scan", "dos": "syn_flood", "r2l": "password_guessing", "u2r": "privilege_escalation"}


def timestamp(seconds):
    return f"{datetime.fromtimestamp(NEW_YEAR + seconds, UTC):%Y-%m-%dT%H:%M:%S.%f%z}"


def event(uid, attack="probe", *, source=ATTACKER, target=TARGET, start=0, end=10, flow_id=1, **incident):
    """Times are seconds from NEW_YEAR. Further arguments go under `ids.incident`."""
    return {
        "timestamp": timestamp(end),
        "flow_id": flow_id,
        "event_type": "alert",
        "src_ip": source,
        "dest_ip": target,
        "alert": {"severity": 1 if attack in ("r2l", "u2r") else 2},
        "ids": {
            "class": attack,
            "kind": _KINDS[attack],
            "summary": f"100 connections from {source} to {target}",
            "reasons": [{"text": "68 ports tried in vain on one host in 60 s"}],
            "incident": {
                "id": 1,
                "uid": uid,
                "scope": "source",
                "state": "ended",
                "start": timestamp(start),
                "end": timestamp(end),
                "connections": 100,
                "sources": 1,
                "targets": 1,
                "ports": 100,
                "first_sources": [source],
                "first_targets": [target],
                "first_ports": [*range(1, 9)],
            }
            | incident,
        },
    }


def write_log(path, *events):
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in events))
    return path
