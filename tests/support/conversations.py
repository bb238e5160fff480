"""Feeds TCP payloads to content inspection, as the connection table does."""

import ipaddress

import numpy as np

from featurize.jit import compiled
from featurize.protocols import SESSION, inspect, report
from featurize.schema import CONTENT_COLUMNS, SNAPSHOT

CLIENT_ADDRESS = "198.18.0.1"
REPORTED = [column.name for column in CONTENT_COLUMNS] + ["login_failures"]


@compiled
def _inspect(sessions, snapshots, port, from_client, data, captured, length):
    inspect(sessions[0], port, from_client, data, 0, captured, length)
    report(sessions[0], snapshots[0])


def client(payload):
    return True, payload.encode("latin-1") if isinstance(payload, str) else payload


def server(payload):
    return False, client(payload)[1]


def in_pieces(segments, size):
    return [(side, data[at : at + size]) for side, data in segments for at in range(0, len(data), size)]


def one_way(segments, from_client):
    return [segment for segment in segments if segment[0] == from_client]


class Conversation:
    """`segments` are (from_client, payload), with the length as sent after them if the payload is cut."""

    def __init__(self, port, segments, snap=None, final=True):
        sessions, snapshots = np.zeros(1, SESSION), np.zeros(1, SNAPSHOT)
        snapshots["src_ip"]["low"] = int(ipaddress.ip_address(f"::ffff:{CLIENT_ADDRESS}"))
        snapshots["final"] = final
        for from_client, payload, *sent in segments:
            data = np.frombuffer(payload[:snap], np.uint8)
            _inspect(
                sessions, snapshots, port, from_client, data, len(data), sent[0] if sent else len(payload)
            )
        self.session = sessions[0]
        self.columns = {name: int(snapshots[0][name]) for name in REPORTED if snapshots[0][name]}
        """Those that are not zero."""
        self.failures = int(snapshots[0]["login_failures"])
