"""What is kept of one connection's payload: counts, keyed hashes and matcher states, never the bytes."""

from typing import Any

import numpy as np

from featurize.schema import APP_PROTOCOLS

Session = Any
"""One SESSION record, as compiled code sees it."""

UNDECIDED, HTTP, FTP, SMTP, POP3, IMAP, TERMINAL = range(7)
"""The cleartext protocols, which KDD's columns cover."""
SSH, MYSQL, POSTGRESQL, REDIS, SMB, LDAP, VNC, RDP, DNS, SNMP, SIP, KERBEROS, NTP, TLS, OPAQUE = range(7, 22)

_NAMES = {
    HTTP: "http", FTP: "ftp", SMTP: "smtp", POP3: "pop3", IMAP: "imap", TERMINAL: "telnet", SSH: "ssh",
    MYSQL: "mysql", POSTGRESQL: "pgsql", REDIS: "redis", SMB: "smb", LDAP: "ldap", VNC: "rfb", RDP: "rdp",
    DNS: "dns", SNMP: "snmp", SIP: "sip", KERBEROS: "krb5", NTP: "ntp", TLS: "tls",
}  # fmt: skip
APP_PROTOCOL_OF = np.array([APP_PROTOCOLS.index(_NAMES.get(code, "unknown")) for code in range(OPAQUE + 1)])
IS_FOR_LOGINS = np.isin(np.arange(OPAQUE + 1), (FTP, POP3, IMAP, TERMINAL, SSH, VNC, RDP))
"""Remote logins and mailboxes. Databases and the web also take passwords, but from busy programs."""

LARGEST_COUNT = 65535

UNDO_DEPTH = 8
"""How many typed characters in a row backspace can take back exactly."""

CURSOR = np.dtype(
    [
        ("total", "i8"),  # bytes that this end has sent, whether we saw them or not
        ("counted", "i8"),  # how far the reader has accounted for them
        ("signs", "u4"),  # found so far in the current line
        ("state", "u2"),
        ("escape", "u1"),  # position in a telnet command or terminal escape sequence
        ("seen", "?"),  # this side has sent payload
    ],
    align=True,
)

_FIELDS: list[Any] = [
    ("ignored", "?"),  # no later payload matters
    ("skips_turn", "?"),  # nothing more matters until the other end has spoken
    ("before_login", "?"),  # it is plain that no login has been tried
    ("reported", "u4"),  # stands for the counts in the latest snapshot
    ("authenticated", "?"),  # a login was seen or inferred to succeed
    ("protocol", "u1"),
    ("phase", "u1"),  # each protocol has its own, starting at 0
    ("client", CURSOR),
    ("server", CURSOR),
    ("seed", "i8"),  # the run's key and the source; every digest starts from it
    ("server_key", "i8"),  # the same, with the server's address and port
    ("name", "i8"),  # stands for the latest path, typed line or encrypted exchange
    ("turn_start", "i8"),  # the client's total when its latest turn began
    ("requests", "u4"),
    ("refusals", "u4"),
    ("new_refusals", "u4"),
    ("alike_replies", "u4"),
    ("dns_label_length", "u1"),
    ("datagrams", "?"),
    ("one_way", "?"),  # we have had packets from one end only
    ("lossy", "?"),  # the server has answered something that we had not seen, on a tap that shows both ends
    ("encrypted", "?"),
    ("turns", "u1"),  # the client's, up to the first after the handshake
    ("in_request", "?"),  # the latest of them was counted as a request
    # Logins
    ("blind", "?"),  # a verdict may well go unseen
    ("awaiting", "?"),  # the latest attempt has had no verdict
    ("user", "i8"),
    ("secret", "i8"),
    ("failed_user", "i8"),
    ("failed_secret", "i8"),
    ("unweighed", "u4"),  # failed attempts that have yet to be looked up
    ("login_attempts", "u4"),
    ("rejections", "u4"),
    ("retries", "u4"),  # attempts that failed, as only the next attempt showed
    ("new_failures", "u4"),
    ("repeats", "u4"),  # failed attempts that had been tried before
    ("login_guesses", "u4"),
    ("login_new_users", "u4"),
    ("routine_login", "?"),  # the attempt looks new each time, and successful clients repeat it too
    ("failed_unsure", "?"),  # such an attempt went without a verdict
    # HTTP and SIP
    ("replied", "?"),  # since the latest request
    ("challenged", "?"),  # by the latest response
    ("status", "u4"),  # of the response that is still open
    ("reply_signs", "u4"),
    ("faults", "u2"),
    # KDD's content columns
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
    ("software", "u1"),  # the kind of client
    ("rejection_held", "?"),  # it may have been a keyboard-interactive prompt
    ("failure_size_known", "?"),
    ("key_rejected", "?"),
    ("doubtful_rejections", "u1"),
    ("probe_size", "u2"),
    ("request_size", "u2"),
    ("accept_size", "u2"),
    ("failure_size", "u2"),
]
SESSION = np.dtype(sorted(_FIELDS, key=lambda field: -np.dtype(field[1]).alignment), align=True)
