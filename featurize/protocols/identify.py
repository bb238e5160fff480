"""Tells a connection's protocol from its first bytes, and failing that from its port."""

import numpy as np

from featurize.jit import helper
from featurize.protocols.binary_logins import binary_protocol
from featurize.protocols.dns import LENGTH_PREFIX, is_dns
from featurize.protocols.fields import MISSING, as_integer
from featurize.protocols.kerberos import kerberos_message
from featurize.protocols.matcher import (
    LINE_FEED,
    UNFINISHED,
    Vocabulary,
    first_words,
    line_starts,
    scan_line,
    take_line,
)
from featurize.protocols.ntp import is_ntp
from featurize.protocols.rdp import is_rdp
from featurize.protocols.session import (
    DNS,
    FTP,
    HTTP,
    IMAP,
    KERBEROS,
    NTP,
    OPAQUE,
    POP3,
    RDP,
    REDIS,
    SIP,
    SMTP,
    SNMP,
    SSH,
    TERMINAL,
    UNDECIDED,
    VNC,
    Session,
)
from featurize.protocols.snmp import is_snmp
from featurize.protocols.ssh import is_key_exchange
from featurize.protocols.terminal import RLOGIN_HANDSHAKE, begin_bare_shell
from featurize.protocols.terminal_codes import ESCAPE, IAC, WILL
from featurize.protocols.web_requests import REQUEST_STARTS, SIP_REQUEST_STARTS

_OPENING_BYTES = 24
_SHORT_SEGMENT = 64
_LONGEST_PREFIX = 4  # a length that is sent ahead of its message
_LONGEST_COMMAND = 160
_LONGEST_GREETING = 1024
_MOST_UNDECIDED_SEGMENTS = 4
_BELL, _SPACE, _CAPITAL_A, _CAPITAL_Z, _TILDE = b"\a AZ~"

_FTP_DATA_PORT, _FTP_PORT, _TELNET_PORT, _POP3_PORT, _RLOGIN_PORT = 20, 21, 23, 110, 513
_NETBIOS_NAME_PORT = 137  # its messages have the form of DNS
_PORT_HINTS = {22: SSH, 25: SMTP, 53: DNS, 80: HTTP, 88: KERBEROS, _POP3_PORT: POP3, 143: IMAP, 587: SMTP}
_PROTOCOL_BY_PORT = np.array(
    [_PORT_HINTS.get(port, UNDECIDED) for port in range(max(_PORT_HINTS) + 1)], np.uint8
)

_words = Vocabulary()
_HTTP = _words.sign(*REQUEST_STARTS, "\nhttp/1.")
_SSH = _words.sign("\nssh-2.", "\nssh-1.99")
_VNC = _words.sign("\nrfb 00")
_REDIS = _words.sign(*(f"\n*{count}\n" for count in range(1, 8)), "\n-wrongpass", "\n-noauth")
_AUTH = _words.sign("\nauth ")
_SIP = _words.sign(*SIP_REQUEST_STARTS, "\nsip/2.0 ", "\nack sip")
_FTP_OR_SMTP = _words.sign(*line_starts("220 ", "220-", "auth tls"))
_SMTP = _words.sign(*line_starts("ehlo ", "helo "))
_USER = _words.sign("\nuser ")
_POP3 = _words.sign(*line_starts("+ok", "capa\n", "apop "))
_IMAP = _words.sign(
    "\n* ok", " capability\n", *(f"{digit} {verb} " for digit in "012" for verb in ("login", "authenticate"))
)
_SHELL_COMMAND = _words.sign(
    *line_starts("id\n", "id;", "whoami", "uname -", "pwd\n", "ls\n", "ls -", "cat /", "cd /", "/bin/"),
    *first_words("wget sudo"),
)
_SHELL_PROMPT = _words.sign("$ ", "# ", "% ")
_LOGIN_PROMPT = _words.sign("login: ", "username: ", "password: ")
_OPENINGS = _words.build()


@helper
def identify(session: Session, server_port: int, from_client: bool, payload: np.ndarray, length: int) -> int:
    """The protocol; OPAQUE if it is none that we read; UNDECIDED if a later segment may tell."""
    cursor = session.client if from_client else session.server
    scan_line(_OPENINGS, cursor, payload[:_OPENING_BYTES], 0)
    signs = take_line(cursor)
    if server_port == _FTP_DATA_PORT:
        return OPAQUE
    if signs & _HTTP:
        return HTTP
    if signs & _SSH:
        return SSH
    if signs & _VNC:
        return VNC
    if signs & _SIP:
        return SIP
    hint = as_integer(_PROTOCOL_BY_PORT[server_port]) if server_port < len(_PROTOCOL_BY_PORT) else UNDECIDED
    if signs & _POP3 or (signs & (_USER | _AUTH) and hint == POP3):
        return POP3
    if signs & _IMAP:
        return IMAP
    if signs & _SMTP or (signs & (_FTP_OR_SMTP | _AUTH) and hint == SMTP):
        return SMTP
    if signs & (_FTP_OR_SMTP | _USER) or server_port == _FTP_PORT:
        return FTP
    if signs & (_REDIS | _AUTH):
        return REDIS
    if server_port == _RLOGIN_PORT and from_client and payload[0] == 0:
        session.phase = RLOGIN_HANDSHAKE
    if server_port in (_TELNET_PORT, _RLOGIN_PORT) or _negotiates_options(payload):
        return TERMINAL
    if not _is_text(payload[:_OPENING_BYTES]):
        return _identify_binary(payload, length, hint)
    if _opens_terminal(session, from_client, payload, length, signs):
        return TERMINAL
    # A long segment that no protocol starts with is the middle of a page or a mail.
    if length <= _SHORT_SEGMENT and hint:
        return hint
    session.fruitless += 1
    return (
        OPAQUE if length > _LONGEST_GREETING or session.fruitless >= _MOST_UNDECIDED_SEGMENTS else UNDECIDED
    )


@helper
def _identify_binary(payload: np.ndarray, length: int, hint: int) -> int:
    if is_rdp(payload, length):
        return RDP
    if kerberos_message(payload) != MISSING:
        return KERBEROS
    if is_dns(payload[LENGTH_PREFIX:], length - LENGTH_PREFIX):
        return DNS
    if is_key_exchange(payload):
        return SSH
    if length <= _LONGEST_PREFIX and hint in (DNS, KERBEROS):
        return hint
    return binary_protocol(payload, length)


@helper
def identify_datagram(session: Session, server_port: int, payload: np.ndarray, length: int) -> int:
    """The protocol, or UNDECIDED. After a few datagrams of no protocol that we read, inspection ends."""
    if server_port != _NETBIOS_NAME_PORT and is_dns(payload, length):
        return DNS
    if is_snmp(payload, length):
        return SNMP
    if kerberos_message(payload) == 0:
        return KERBEROS
    if is_ntp(payload, length, server_port):
        return NTP
    take_line(session.client)
    scan_line(_OPENINGS, session.client, payload[:_OPENING_BYTES], 0)
    if take_line(session.client) & _SIP:
        return SIP
    session.fruitless += 1
    session.ignored = session.fruitless >= _MOST_UNDECIDED_SEGMENTS
    return UNDECIDED


@helper
def _opens_terminal(
    session: Session, from_client: bool, payload: np.ndarray, length: int, signs: int
) -> bool:
    """Whether this text is a shell command, or ends with a prompt."""
    # FTP has commands of the same names, but in capitals.
    is_command = signs & _SHELL_COMMAND and not _CAPITAL_A <= payload[0] <= _CAPITAL_Z
    if is_command and length <= _LONGEST_COMMAND and payload[-1] == LINE_FEED:
        begin_bare_shell(session, not from_client)
        return True
    if length > min(len(payload), _LONGEST_GREETING):
        return False
    cursor, position = session.client if from_client else session.server, 0
    while position != UNFINISHED:
        position = scan_line(_OPENINGS, cursor, payload[-_OPENING_BYTES:], position)
    ending = _OPENINGS.signs[cursor.state]
    take_line(cursor)
    if ending & _SHELL_PROMPT:
        begin_bare_shell(session, from_client)
    return ending & (_SHELL_PROMPT | _LOGIN_PROMPT) != 0


@helper(boundscheck=True)
def _negotiates_options(payload: np.ndarray) -> bool:
    return len(payload) >= 3 and payload[0] == IAC and WILL <= payload[1] < IAC


@helper
def _is_text(payload: np.ndarray) -> bool:
    for byte in payload:  # noqa: SIM110 (Numba has no generator expressions)
        if byte < _BELL or byte > _TILDE or ESCAPE < byte < _SPACE:
            return False
    return True
