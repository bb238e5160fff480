"""Feeds payloads to content inspection, as the connection table does."""

import ipaddress

import numpy as np

from featurize.flows.flow import FLOW
from featurize.jit import compiled
from featurize.packets import TCP
from featurize.protocols import SESSION, inspect, new_memory, report
from featurize.schema import CONTENT_COLUMNS, SNAPSHOT

CLIENT_ADDRESS = "198.18.0.1"
REPORTED = [column.name for column in CONTENT_COLUMNS] + ["login_failures"]


@compiled
def _inspect(sessions, memory, flows, from_client, data, length):
    inspect(sessions[0], memory[0], flows[0], from_client, data, length)


@compiled
def _report(sessions, memory, snapshots, ended):
    report(sessions[0], memory[0], snapshots[0], ended)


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

    def __init__(self, port, segments, snap=None, final=True, memory=None, transport=TCP):
        memory = new_memory() if memory is None else memory
        sessions, flows, snapshots = np.zeros(1, SESSION), np.zeros(1, FLOW), np.zeros(1, SNAPSHOT)
        address = int(ipaddress.ip_address(f"::ffff:{CLIENT_ADDRESS}"))
        snapshots["src_ip"]["low"] = flows["src_ip"]["low"] = address
        flows["dest_port"], flows["protocol"] = port, transport
        for from_client, payload, *sent in segments:
            length = sent[0] if sent else len(payload)
            sender = flows["originator" if from_client else "responder"]
            sender["sent"] += length
            sender["packets"] += 1
            _inspect(sessions, memory, flows, from_client, np.frombuffer(payload[:snap], np.uint8), length)
        snapshots["src_bytes"], snapshots["dst_bytes"] = (
            flows["originator"]["sent"],
            flows["responder"]["sent"],
        )
        _report(sessions, memory, snapshots, final)
        self.session, self.record = sessions[0], snapshots[0]
        self.columns = {name: int(self.record[name]) for name in REPORTED if self.record[name]}
        """Those that are not zero."""
        self.failures = int(self.record["login_failures"])
