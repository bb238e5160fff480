"""The two calls that the connection table makes."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import TCP
from featurize.protocols.binary_logins import read_binary_login
from featurize.protocols.dialogues import outbound_commands, read_dialogue
from featurize.protocols.fields import as_integer, number_at
from featurize.protocols.identify import identify
from featurize.protocols.memory import Memory
from featurize.protocols.session import (
    FTP_OR_SMTP,
    HTTP,
    LARGEST_COUNT,
    MAILBOX,
    OPAQUE,
    SSH,
    TERMINAL,
    UNDECIDED,
    Session,
)
from featurize.protocols.ssh import failures_in_hindsight, read_ssh
from featurize.protocols.terminal import is_greeted, read_terminal
from featurize.protocols.web import read_http

# Bytes past these limits are treated as if the snap length had cut them off.
_MOST_BYTES_READ, _ALLOWANCE, _LARGEST_OVERDRAFT = 2048, 192, 16384

_TLS_RECORDS = (0x1603, 0x1703)  # handshake and application data, each with the major version


@helper
def inspect(
    session: Session,
    memory: Memory,
    flow: Any,
    from_client: bool,
    captured: np.ndarray,
    length: int,
) -> None:
    """Read the next payload: `length` bytes as sent, of which we have those `captured`."""
    session.ignored |= flow.protocol != TCP
    if session.ignored:
        return
    size, server_port = length, flow.dest_port
    limit = _MOST_BYTES_READ if session.overdraft < _LARGEST_OVERDRAFT else _ALLOWANCE
    payload = captured[:limit]
    if len(payload) == 0:
        return
    # Web requests are long, but mostly skipped, so a response clears the account.
    cleared = session.protocol == HTTP and not from_client
    session.overdraft = 0 if cleared else max(session.overdraft + len(payload) - _ALLOWANCE, 0)
    # This also ends inspection after STARTTLS. In the three exceptions the bytes may be a coincidence.
    if session.protocol not in (SSH, HTTP, TERMINAL) and number_at(payload, 0, 2) in _TLS_RECORDS:
        session.ignored = True
        return
    if session.protocol == UNDECIDED:
        session.protocol = identify(session, as_integer(server_port), from_client, payload, size)
    protocol = session.protocol
    from_user = from_client != session.reversed
    cursor = session.client if from_user else session.server
    cursor.seen = True
    if protocol == HTTP:
        read_http(session, from_user, payload, size)
    elif protocol == SSH:
        read_ssh(session, from_user, payload, size)
    elif protocol == TERMINAL:
        read_terminal(session, from_user, payload, size)
    elif protocol in (FTP_OR_SMTP, MAILBOX):
        read_dialogue(session, from_user, payload, size)
    elif protocol == OPAQUE:
        session.ignored = True
    elif protocol != UNDECIDED:
        read_binary_login(session, from_user, payload, size)


@helper
def report(session: Session, memory: Memory, snapshot: Any, ended: bool) -> None:
    """Write the content columns and `login_failures` into a snapshot whose `src_ip` and `final` are set."""
    failures = as_integer(session.login_failures)
    if session.protocol == SSH and ended and not session.authenticated:
        failures = failures_in_hindsight(session)
    cleartext = session.protocol <= TERMINAL
    snapshot.login_failures = min(failures, LARGEST_COUNT)
    snapshot.authenticated, snapshot.login_attempts = session.authenticated, session.login_attempts
    snapshot.involves_login |= session.login_attempts > 0 or failures > 0
    # The end of a connection can by itself settle that its login failed.
    snapshot.changed |= failures != session.reported
    session.reported = failures
    snapshot.num_failed_logins = snapshot.login_failures if cleartext else 0
    accepted = session.authenticated or (session.protocol == TERMINAL and is_greeted(session))
    snapshot.logged_in = cleartext and (accepted or (session.needs_no_login and failures == 0))
    snapshot.hot = min(session.hot, LARGEST_COUNT)
    snapshot.num_compromised = min(session.num_compromised, LARGEST_COUNT)
    snapshot.root_shell = session.root_shell
    snapshot.su_attempted = session.su_attempted
    snapshot.num_root = min(session.num_root, LARGEST_COUNT)
    snapshot.num_file_creations = min(session.num_file_creations, LARGEST_COUNT)
    snapshot.num_shells = min(session.num_shells, LARGEST_COUNT)
    snapshot.num_access_files = min(session.num_access_files, LARGEST_COUNT)
    snapshot.num_outbound_cmds = min(outbound_commands(session, snapshot.src_ip.low), LARGEST_COUNT)
    # A name that was only tried is not a login.
    admitted = accepted or not session.server.seen
    snapshot.is_host_login = session.is_host_login and admitted
    snapshot.is_guest_login = session.is_guest_login and admitted
