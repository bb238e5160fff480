"""What is remembered about one connection's payload: counts and matcher states, never the bytes."""

from typing import Any

import numpy as np

from featurize.jit import helper

Session = Any
"""One SESSION record, as compiled code sees it."""

UNDECIDED, HTTP, FTP_OR_SMTP, MAILBOX, TERMINAL = range(5)
"""The cleartext protocols, which KDD's columns cover."""
SSH, MYSQL, POSTGRESQL, REDIS, SMB, LDAP, VNC, OPAQUE = range(TERMINAL + 1, TERMINAL + 9)

LARGEST_COUNT = 65535

UNDO_DEPTH = 8
"""How many typed characters in a row backspace can take back exactly."""

CURSOR = np.dtype(
    [
        ("signs", "u4"),  # found so far in the current line
        ("state", "u2"),
        ("escape", "u1"),  # position in a telnet command or terminal escape sequence
        ("seen", "?"),  # this side has sent payload
    ],
    align=True,
)

SESSION = np.dtype(
    [
        ("ignored", "?"),  # no later payload matters
        ("skips_turn", "?"),  # nothing more matters until the other end has spoken
        ("before_login", "?"),  # it is plain that no login has been tried
        ("reported", "u4"),  # stands for the counts in the latest snapshot
        ("authenticated", "?"),  # a login was seen or inferred to succeed
        ("protocol", "u1"),
        ("phase", "u1"),  # each protocol has its own, starting at 0
        ("client", CURSOR),
        ("server", CURSOR),
        ("login_attempts", "u4"),
        ("login_failures", "u4"),
        ("hot", "u4"),
        ("num_compromised", "u4"),
        ("num_root", "u4"),
        ("num_file_creations", "u4"),
        ("num_shells", "u4"),
        ("num_access_files", "u4"),
        ("needs_no_login", "?"),
        ("root_shell", "?"),
        ("su_attempted", "?"),
        ("is_host_login", "?"),
        ("is_guest_login", "?"),
        ("overdraft", "u2"),  # bytes read beyond the allowance of each segment
        ("fruitless", "u1"),  # segments or exchanges that told us nothing
        ("unanswered", "u1"),  # commands that await a reply
        ("credential_queue", "u1"),  # a bit for each of those, oldest lowest: it carried credentials
        ("request_signs", "u4"),  # of the latest HTTP request or shell command
        # FTP
        ("data_address", "u4"),  # the first one that a PORT command named
        ("first_address_commands", "u2"),
        ("other_address_commands", "u2"),
        # Terminals
        ("recent_states", "u2", (UNDO_DEPTH,)),
        ("typed", "u1"),  # characters in the current line
        ("undoable", "u1"),
        ("reversed", "?"),  # the shell is at the end that opened the connection
        ("prompted", "?"),  # the current output line has been taken as a prompt
        ("privilege", "u1"),
        ("root_is_expected", "?"),
        # SSH
        ("always_probes", "?"),
        ("failure_size_known", "?"),
        ("key_rejected", "?"),
        ("doubtful_rejections", "u1"),
        ("probe_size", "u2"),
        ("request_size", "u2"),
        ("accept_size", "u2"),
        ("failure_size", "u2"),
    ],
    align=True,
)


@helper
def settle_login(session: Session, accepted: bool) -> None:
    """Record the server's verdict on a login, whether or not the attempt itself was seen."""
    if accepted:
        session.authenticated = True
    else:
        session.login_failures += 1
    session.login_attempts = max(session.login_attempts, session.login_failures + session.authenticated)
