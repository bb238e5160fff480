"""The two calls that the connection table makes."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.pool import mix
from featurize.packets import TCP
from featurize.protocols.binary_logins import read_binary_login
from featurize.protocols.dialogues import outbound_commands, read_dialogue
from featurize.protocols.digests import stir
from featurize.protocols.dns import read_dns
from featurize.protocols.fields import as_integer, number_at
from featurize.protocols.identify import identify, identify_datagram
from featurize.protocols.kerberos import read_kerberos
from featurize.protocols.logins import conclude_logins, failures_of, weigh_failures
from featurize.protocols.memory import Memory
from featurize.protocols.ntp import is_ntp_request
from featurize.protocols.rdp import infer_rdp_login, read_rdp_opening
from featurize.protocols.session import (
    APP_PROTOCOL_OF,
    DNS,
    FTP,
    HTTP,
    IMAP,
    IS_FOR_LOGINS,
    KERBEROS,
    LARGEST_COUNT,
    NTP,
    OPAQUE,
    RDP,
    SIP,
    SNMP,
    SSH,
    TERMINAL,
    TLS,
    UNDECIDED,
    Session,
)
from featurize.protocols.snmp import read_snmp
from featurize.protocols.ssh import end_ssh, read_ssh
from featurize.protocols.terminal import is_greeted, read_terminal
from featurize.protocols.turns import HANDSHAKE_TURNS, TLS_DATA, TLS_HANDSHAKE, end_exchange, read_turn
from featurize.protocols.web import end_response, read_web

# Bytes past these limits are treated as if the snap length had cut them off.
_MOST_BYTES_READ, _ALLOWANCE, _LARGEST_OVERDRAFT = 2048, 192, 16384
_PATIENCE_SECONDS = 1  # a first snapshot has waited this long for the answer to a shorter exchange


@helper
def inspect(
    session: Session,
    memory: Memory,
    flow: Any,
    from_client: bool,
    captured: np.ndarray,
    length: int,
    lag: int,
) -> None:
    """Read the next payload: `length` bytes as sent, of which we have those `captured`.

    `lag` is how many of the other end's bytes we have had beyond those that this segment acknowledges. It is
    negative when the segment answers something that was lost, is yet to come, or is outside the tap's view.
    """
    payload = captured[: _MOST_BYTES_READ if session.overdraft < _LARGEST_OVERDRAFT else _ALLOWANCE]
    session.skips_turn = False
    if session.ignored or len(payload) == 0:
        return
    # The table has yet to count this packet.
    _follow(session, memory, flow, (flow.responder if from_client else flow.originator).packets == 0)
    lag = 0 if lag == -1 else lag  # a FIN
    session.lossy |= lag < 0 and not (from_client or session.one_way)
    if session.protocol == UNDECIDED:
        _begin(session, memory, flow, from_client, payload, length)
    protocol = session.protocol
    # In these protocols the bytes of a TLS record may be a coincidence. In the others, STARTTLS is over.
    if not (session.encrypted or session.datagrams or protocol in (SSH, HTTP, TERMINAL, OPAQUE, DNS)):
        session.encrypted = number_at(payload, 0, 2) in (TLS_HANDSHAKE, TLS_DATA)
    from_user = from_client != session.reversed
    cursor = session.client if from_user else session.server
    cursor.seen = True
    if session.encrypted or protocol == OPAQUE:
        read_turn(session, memory, from_client, payload, length)
    elif protocol in (HTTP, SIP):
        read_web(session, memory, from_client, payload, length, lag)
    elif protocol == DNS:
        read_dns(session, memory, from_client, payload, length)
    elif protocol == SSH:
        read_ssh(session, from_client, payload, length)
    elif FTP <= protocol <= TERMINAL:
        session.overdraft = max(session.overdraft + len(payload) - _ALLOWANCE, 0)
        if protocol <= IMAP:
            session.blind |= lag < 0
            read_dialogue(session, from_client, payload, length)
        else:
            read_terminal(session, from_user, payload, length)
    elif protocol == NTP:
        session.requests += from_client and is_ntp_request(payload)
    elif protocol == SNMP:
        read_snmp(session, from_client, payload, length)
    elif protocol == KERBEROS:
        read_kerberos(session, from_client, payload)
    elif protocol == RDP:
        read_rdp_opening(session, from_client, payload)
    elif protocol != UNDECIDED:
        read_binary_login(session, from_client, payload, length)
    if session.unweighed:
        weigh_failures(session, memory)


@helper
def _follow(session: Session, memory: Memory, flow: Any, one_way: bool) -> None:
    """Take over what the connection table knows."""
    client, server = flow.originator, flow.responder
    session.client.total = as_integer(client.sent) - client.fin_counted
    session.server.total = as_integer(server.sent) - server.fin_counted
    if one_way != session.one_way:
        session.one_way = session.blind = one_way
    memory.now = flow.last_clock


@helper
def _begin(
    session: Session, memory: Memory, flow: Any, from_client: bool, payload: np.ndarray, length: int
) -> None:
    port = as_integer(flow.dest_port)
    session.datagrams = flow.protocol != TCP
    session.seed = as_integer(mix(memory.secret, flow.src_ip.high, flow.src_ip.low))
    server = as_integer(mix(memory.secret, flow.dest_ip.high, flow.dest_ip.low))
    session.server_key = stir(stir(session.seed, port), server)
    record = number_at(payload, 0, 2)
    if session.datagrams:
        session.protocol = identify_datagram(session, port, payload, length)
    elif record in (TLS_HANDSHAKE, TLS_DATA):
        session.protocol = TLS
        if record == TLS_DATA:  # the capture began after the handshake
            session.turns, session.server.counted = HANDSHAKE_TURNS, -1
    else:
        session.protocol = identify(session, port, from_client, payload, length)


@helper
def report(session: Session, memory: Memory, flow: Any, snapshot: Any, ended: bool) -> None:
    """Write what the payload has shown into a snapshot that has the connection's other columns."""
    _follow(session, memory, flow, flow.originator.packets == 0 or flow.responder.packets == 0)
    _conclude(session, memory, ended or (session.datagrams and snapshot.duration < _PATIENCE_SECONDS))
    failures = failures_of(session)
    attempts = max(as_integer(session.login_attempts), failures + session.authenticated)
    snapshot.app_protocol = APP_PROTOCOL_OF[session.protocol]
    snapshot.requests, snapshot.refusals = session.requests, session.refusals
    snapshot.new_refusals, snapshot.dns_label_length = session.new_refusals, session.dns_label_length
    snapshot.alike_replies = _capped(session.alike_replies)
    snapshot.login_attempts, snapshot.login_failures = (
        min(attempts, LARGEST_COUNT),
        min(failures, LARGEST_COUNT),
    )
    snapshot.login_guesses = _capped(session.login_guesses)
    snapshot.login_new_users = _capped(session.login_new_users)
    snapshot.authenticated = session.authenticated
    snapshot.involves_login |= attempts > 0 or IS_FOR_LOGINS[session.protocol]
    # Time or the end of a connection can by itself settle these, and none of them ever falls.
    total = attempts + failures + session.authenticated + as_integer(session.login_guesses)
    total = np.uint32(
        total
        + as_integer(session.refusals)
        + as_integer(session.alike_replies)
        + as_integer(session.login_new_users)
    )
    snapshot.changed |= total != session.reported
    session.reported = total
    if session.protocol <= TERMINAL:
        _report_content(session, snapshot)


@helper
def _conclude(session: Session, memory: Memory, ended: bool) -> None:
    if session.encrypted:
        if ended:
            end_exchange(session, memory, session.client.counted, session.server.total)
        if session.protocol == RDP:
            infer_rdp_login(session, ended)
    elif session.protocol in (HTTP, SIP):
        end_response(session, memory)
    elif session.protocol == SSH and ended:
        end_ssh(session)
    if session.login_attempts or session.rejections:
        conclude_logins(session, memory, ended)


@helper
def _report_content(session: Session, snapshot: Any) -> None:
    """KDD's columns, which cover the cleartext protocols."""
    snapshot.num_failed_logins = snapshot.login_failures
    accepted = session.authenticated or (session.protocol == TERMINAL and is_greeted(session))
    snapshot.logged_in = accepted or (session.needs_no_login and snapshot.login_failures == 0)
    snapshot.hot, snapshot.num_compromised = _capped(session.hot), _capped(session.num_compromised)
    snapshot.root_shell, snapshot.su_attempted = session.root_shell, session.su_attempted
    snapshot.num_root, snapshot.num_shells = _capped(session.num_root), _capped(session.num_shells)
    snapshot.num_file_creations = _capped(session.num_file_creations)
    snapshot.num_access_files = _capped(session.num_access_files)
    snapshot.num_outbound_cmds = min(outbound_commands(session, snapshot.src_ip.low), LARGEST_COUNT)
    # A name that was only tried is not a login.
    admitted = accepted or not session.server.seen
    snapshot.is_host_login = session.is_host_login and admitted
    snapshot.is_guest_login = session.is_guest_login and admitted


@helper(forceinline=True)
def _capped(count: int) -> int:
    return min(as_integer(count), LARGEST_COUNT)
