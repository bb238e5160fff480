"""Feeds payloads to content inspection, as the connection table does."""

import ipaddress

import numpy as np

from featurize.flows.flow import FLOW
from featurize.jit import compiled
from featurize.packets import TCP
from featurize.protocols import SESSION, inspect, new_memory, report
from featurize.schema import APP_PROTOCOLS, CONTENT_COLUMNS, SECOND, SNAPSHOT

CLIENT_ADDRESS = "198.18.0.1"
REPORTED = [column.name for column in CONTENT_COLUMNS] + ["login_failures"]


@compiled
def _inspect(sessions, memory, flows, from_client, data, length, lag):
    inspect(sessions[0], memory[0], flows[0], from_client, data, length, lag)


@compiled
def _report(sessions, memory, flows, snapshots, ended):
    report(sessions[0], memory[0], flows[0], snapshots[0], ended)


def client(payload):
    return True, payload.encode("latin-1") if isinstance(payload, str) else payload


def server(payload):
    return False, client(payload)[1]


def in_pieces(segments, size):
    return [(side, data[at : at + size]) for side, data in segments for at in range(0, len(data), size)]


def lost(segment):
    """The tap does not show it, but the other end acknowledges it."""
    return segment[0], None, len(segment[1])


def one_way(segments, from_client):
    return [segment if segment[0] == from_client else lost(segment) for segment in segments]


class Conversation:
    """`segments` are (from_client, payload), with the length as sent after them if the payload is cut.

    Conversations that share a `memory` are those of one source with one server.
    """

    def __init__(
        self, port, segments, snap=None, final=True, memory=None, transport=TCP, second=0, snapshot_every=0
    ):
        memory = new_memory() if memory is None else memory
        sessions, flows, snapshots = np.zeros(1, SESSION), np.zeros(1, FLOW), []
        address = int(ipaddress.ip_address(f"::ffff:{CLIENT_ADDRESS}"))
        flows["src_ip"]["low"] = address
        flows["dest_port"], flows["protocol"], flows["last_clock"] = port, transport, second * SECOND

        def take_snapshot(ended):
            snapshots.append(snapshot := np.zeros(1, SNAPSHOT))
            snapshot["src_ip"]["low"], snapshot["duration"] = address, 2
            _report(sessions, memory, flows, snapshot, ended)

        ends, unseen = {True: flows["originator"], False: flows["responder"]}, {True: 0, False: 0}
        for side, end in ends.items():  # the handshake
            sent = [segment[1] for segment in segments if segment[0] == side]
            end["packets"] = transport == TCP and any(payload is not None for payload in sent)
        for index, (from_client, payload, *sent) in enumerate(segments):
            length = sent[0] if sent else len(payload)
            ends[from_client]["sent"] += length
            unseen[from_client] = unseen[from_client] + length if payload is None else 0
            if payload is not None:
                lag = -unseen[not from_client] if transport == TCP else 0
                _inspect(
                    sessions, memory, flows, from_client, np.frombuffer(payload[:snap], np.uint8), length, lag
                )
                ends[from_client]["packets"] += 1
            if snapshot_every and index % snapshot_every == 0:
                take_snapshot(False)
        take_snapshot(final)
        self.snapshots = np.concatenate(snapshots)
        self.session, self.record = sessions[0], self.snapshots[-1]
        self.columns = {name: int(self.record[name]) for name in REPORTED if self.record[name]}
        """Those that are not zero."""
        self.failures = int(self.record["login_failures"])
        self.protocol = APP_PROTOCOLS[self.record["app_protocol"]]

    def counts(self, *names):
        return tuple(int(self.record[name]) for name in names)
