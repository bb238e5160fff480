"""What earlier connections say about an answer whose request we have not seen."""

from typing import Any, NamedTuple

import numpy as np

from featurize.addresses import address_digest
from featurize.allowances import claim_loss, new_allowances, note_seen
from featurize.flows.icmp import is_icmp
from featurize.flows.services import FIRST_EPHEMERAL_PORT
from featurize.jit import helper
from featurize.packets import TCP

_REMEMBERED_CONNECTIONS = 1 << 17


class Requests(NamedTuple):
    by_server: np.ndarray  # allowances for a host and protocol
    by_client: np.ndarray  # for a host, and the protocol and port that it asks at
    expired: np.ndarray  # digests of answered connections that left the table while open


def new_requests() -> Requests:
    return Requests(new_allowances(), new_allowances(), np.zeros(_REMEMBERED_CONNECTIONS, np.uint64))


@helper
def _request_keys(protocol: Any, client: Any, server: Any, server_port: Any) -> tuple[Any, Any]:
    service = protocol << 16 | (0 if is_icmp(protocol) else server_port)
    return (
        address_digest(server.high, server.low, np.uint64(protocol)),
        address_digest(client.high, client.low, np.uint64(service)),
    )


@helper
def note_request(requests: Requests, flow: Any) -> None:
    server_key, client_key = _request_keys(flow.protocol, flow.src_ip, flow.dest_ip, flow.dest_port)
    note_seen(requests.by_server, server_key)
    note_seen(requests.by_client, client_key)


@helper
def claim_lost_request(requests: Requests, flow: Any, answered_by_source: bool) -> bool:
    """Whether the answer's sender is often asked, or its receiver often asks, so that the tap is to blame."""
    client, server = (flow.dest_ip, flow.src_ip) if answered_by_source else (flow.src_ip, flow.dest_ip)
    port = flow.src_port if answered_by_source else flow.dest_port
    server_key, client_key = _request_keys(flow.protocol, client, server, port)
    return claim_loss(requests.by_server, server_key) or claim_loss(requests.by_client, client_key)


@helper
def _connection_digest(flow: Any, reverse: bool) -> Any:
    client, server = (flow.dest_ip, flow.src_ip) if reverse else (flow.src_ip, flow.dest_ip)
    ports = flow.dest_port << 16 | flow.src_port if reverse else flow.src_port << 16 | flow.dest_port
    digest = address_digest(client.high, client.low, np.uint64(flow.protocol << 32 | ports))
    return address_digest(server.high, server.low, digest)


@helper
def remember_roles(requests: Requests, flow: Any) -> None:
    # Between UDP peers, either may start the next exchange.
    has_roles = flow.protocol == TCP or flow.dest_port < FIRST_EPHEMERAL_PORT <= flow.src_port
    if has_roles and flow.originator.spoke and flow.responder.spoke:
        digest = _connection_digest(flow, False)
        requests.expired[digest % np.uint64(_REMEMBERED_CONNECTIONS)] = digest


@helper
def responder_resumes(requests: Requests, flow: Any) -> bool:
    """Whether this connection's originator was the responder of an expired one with the same ends."""
    digest = _connection_digest(flow, True)
    return requests.expired[digest % np.uint64(_REMEMBERED_CONNECTIONS)] == digest
