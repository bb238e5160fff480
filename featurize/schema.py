"""The connection record: every column's name, type, unit and meaning, declared once."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from featurize.windows.declarations import WINDOWS

KDD_PROTOCOLS = ("tcp", "udp", "icmp")
PROTOCOLS = (*KDD_PROTOCOLS, "other")
FLAGS = ("OTH", "REJ", "RSTO", "RSTOS0", "RSTR", "S0", "S1", "S2", "S3", "SF", "SH")
SERVICES = (
    "other", "private", "aol", "auth", "bgp", "courier", "csnet_ns", "ctf", "daytime", "discard", "domain",
    "domain_u", "echo", "eco_i", "ecr_i", "efs", "exec", "finger", "ftp", "ftp_data", "gopher", "harvest",
    "hostnames", "http", "http_2784", "http_443", "http_8001", "imap4", "IRC", "iso_tsap", "klogin", "kshell",
    "ldap", "link", "login", "mtp", "name", "netbios_dgm", "netbios_ns", "netbios_ssn", "netstat", "nnsp",
    "nntp", "ntp_u", "oth_i", "pm_dump", "pop_2", "pop_3", "printer", "red_i", "remote_job", "rje", "shell",
    "smtp", "sql_net", "ssh", "sunrpc", "supdup", "systat", "telnet", "tftp_u", "tim_i", "time", "urh_i",
    "urp_i", "uucp", "uucp_path", "vmnet", "whois", "X11", "Z39_50",
)  # fmt: skip
OUTCOMES = ("served", "empty", "unanswered", "refused", "abandoned", "stray", "one_way", "reply")
EARLY_OUTCOMES = (*OUTCOMES, "unsolicited")
APP_PROTOCOLS = (
    "unknown", "http", "tls", "ssh", "ftp", "smtp", "pop3", "imap", "telnet", "dns", "snmp", "sip", "krb5",
    "rdp", "smb", "ldap", "mysql", "pgsql", "redis", "rfb", "ntp",
)  # fmt: skip
END_REASONS = ("open", "finished", "timeout", "reused", "evicted", "end_of_input")


class Kind(Enum):
    """What a column holds, which decides how it is written."""

    TIME = "time"  # nanoseconds since the epoch; written as seconds
    ADDRESS = "address"  # two 64-bit halves; IPv4 as ::ffff:a.b.c.d
    INTEGER = "integer"
    SECONDS = "seconds"
    RATE = "rate"  # 0 to 1, rounded to two decimals
    CATEGORY = "category"  # an index into the column's names


ADDRESS = np.dtype([("high", "u8"), ("low", "u8")], align=True)
_BIT_UNIT = "0 or 1"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    dtype: np.dtype
    unit: str
    meaning: str
    phrase: str = ""
    """How an alert words a value, with `{}` in its place."""
    names: tuple[str, ...] = ()

    @property
    def is_bit(self) -> bool:
        return self.unit == _BIT_UNIT


def _number(name: str, dtype: str, unit: str, meaning: str, phrase: str = "") -> Column:
    return Column(name, Kind.INTEGER, np.dtype(dtype), unit, meaning, phrase)


def _count(name: str, unit: str, phrase: str, note: str = "") -> Column:
    """A count whose phrase also defines it. It stops at 65,535."""
    return _number(name, "u2", unit, f"{phrase}. {note}".strip(), f"{{}} {phrase}")


def _bit(name: str, phrase: str) -> Column:
    return _number(name, "u1", _BIT_UNIT, f"1 if {phrase}.", phrase)


def _rate(name: str, phrase: str, note: str = "") -> Column:
    return Column(
        name, Kind.RATE, np.dtype("f4"), "share", f"Share {phrase}. {note}".strip(), f"{{}} {phrase}"
    )


def _diversity(name: str, phrase: str) -> Column:
    return Column(name, Kind.RATE, np.dtype("f4"), "ratio", f"{phrase}; 0 for only one.", f"{phrase}: {{}}")


def _category(name: str, names: tuple[str, ...], meaning: str) -> Column:
    return Column(name, Kind.CATEGORY, np.dtype("u1"), "", meaning, f"{name.replace('_', ' ')} {{}}", names)


IDENTITY_COLUMNS = (
    Column("start", Kind.TIME, np.dtype("i8"), "epoch seconds", "Time of the first packet."),
    Column("end", Kind.TIME, np.dtype("i8"), "epoch seconds", "Time of the last packet."),
    _number("flow_id", "i8", "", "51 bits from the endpoints and start time, the same on every run."),
    Column("src_ip", Kind.ADDRESS, ADDRESS, "", "The originator."),
    _number("src_port", "u2", "", "The originator's port; for ICMP, the type."),
    Column("dest_ip", Kind.ADDRESS, ADDRESS, "", "The responder."),
    _number("dest_port", "u2", "", "The responder's port; for ICMP, the code."),
)

BASIC_COLUMNS = (
    Column("duration", Kind.SECONDS, np.dtype("f8"), "seconds", "First packet to last.", "lasted {} s"),
    _category("protocol_type", PROTOCOLS, "The transport. ICMPv6 is `icmp`, and SCTP `other`."),
    _category("service", SERVICES, "KDD's name for the responder's port, or for the ICMP type and code."),
    _category("flag", FLAGS, "Zeek's TCP state. Other protocols are always `SF`."),
    _number("src_bytes", "u8", "bytes", "Payload from the originator, counted once.", "{} bytes sent"),
    _number("dst_bytes", "u8", "bytes", "Payload from the responder, counted once.", "{} bytes in reply"),
    _bit("land", "source and destination have the same address and port"),
    _count("wrong_fragment", "fragments", "overlapping or illegal fragments"),
    _count("urgent", "packets", "packets with the URG flag"),
)

CONTENT_COLUMNS = (
    _count("hot", "events", "accesses to system files, programs or attack strings"),
    _count("num_failed_logins", "logins", "failed cleartext logins"),
    _bit("logged_in", "a cleartext login succeeded or the service needs none"),
    _count("num_compromised", "events", "signs of a compromised host"),
    _bit("root_shell", "a root shell was obtained"),
    _bit("su_attempted", "su or sudo was tried"),
    _count("num_root", "events", "operations as root"),
    _count("num_file_creations", "events", "file-creating commands"),
    _count("num_shells", "events", "shells started"),
    _count("num_access_files", "events", "operations on access-control files"),
    _count("num_outbound_cmds", "events", "FTP commands aimed at a third host"),
    _bit("is_host_login", "the login is root or another administrative account"),
    _bit("is_guest_login", "the login is guest or anonymous"),
)

TRAFFIC_COLUMNS = (
    _count("count", "connections", "connections to this host in 2 s", "At most 511."),
    _count("srv_count", "connections", "connections to this service in 2 s", "At most 511."),
    _rate("serror_rate", "of connections to this host in 2 s with SYN errors"),
    _rate("srv_serror_rate", "of connections to this service in 2 s with SYN errors"),
    _rate("rerror_rate", "of connections to this host in 2 s rejected or reset"),
    _rate("srv_rerror_rate", "of connections to this service in 2 s rejected or reset"),
    _rate("same_srv_rate", "of connections to this host in 2 s on this service"),
    _diversity("diff_srv_rate", "distinct services per connection to this host in 2 s"),
    _diversity("srv_diff_host_rate", "distinct hosts per connection to this service in 2 s"),
    _count("dst_host_count", "connections", "recent connections to this host", "At most 255."),
    _count("dst_host_srv_count", "connections", "recent connections to this service", "At most 255."),
    _rate("dst_host_same_srv_rate", "of this host's recent connections on this service"),
    _diversity("dst_host_diff_srv_rate", "distinct services per recent connection to this host"),
    _rate("dst_host_same_src_port_rate", "of this host's recent connections from this source port"),
    _diversity("dst_host_srv_diff_host_rate", "distinct hosts per recent connection to this service"),
    _rate("dst_host_serror_rate", "of this host's recent connections with SYN errors"),
    _rate("dst_host_srv_serror_rate", "of this service's recent connections with SYN errors"),
    _rate("dst_host_rerror_rate", "of this host's recent connections rejected or reset"),
    _rate("dst_host_srv_rerror_rate", "of this service's recent connections rejected or reset"),
)

PROGRESS_COLUMNS = (
    _number("src_packets", "u4", "packets", "Packets from the originator.", "{} packets sent"),
    _number("dst_packets", "u4", "packets", "Packets from the responder.", "{} packets in reply"),
    _category("outcome", OUTCOMES, "How far the connection got."),
    _bit("failed", "the connection got nowhere"),
    _bit("slight", "the originator's attempt failed or carried under 1,000 bytes"),
    _bit("fleeting", "the attempt was slight, and either its target is new or its source mostly fails"),
    _bit("unrewarded", "the originator's attempt drew no payload and did not expire on the way"),
    _bit("still_open", "we saw the TCP connection open and not close"),
    _bit("stalled", "it is open, but one side has sent no data or the originator has stopped reading"),
    _count("peak_packets", "packets", "packets sent in one connection in 2 s", "The busiest snapshot's."),
    _count("peak_replies", "packets", "packets in reply in the same 2 s"),
    _count(
        "peak_repeats", "packets", "packets with nothing new in one connection in 2 s", "Of `peak_packets`."
    ),
    _bit("icmp_request", "it is a ping or another ICMP request"),
    _bit("dns_query", "it began with a well-formed DNS query"),
    _bit("server_port", "it is ICMP or the port is a well-known one"),
    _bit("involves_login", "the port is one for logins, or a login was tried"),
    _bit("brief_login", "a login connection ended early with no sign of success"),
    _bit("suspect_login", "it is a brief login, but not an encrypted mail login too quick for a refusal"),
    _bit("authenticated", "a login succeeded"),
    _count("login_attempts", "logins", "login attempts in this connection"),
    _count(
        "login_failures", "logins", "failed logins in this connection", "Includes those inferred for SSH."
    ),
)

EXCHANGE_COLUMNS = (
    _number("ip_protocol", "u1", "", "The IP protocol number.", "IP protocol {}"),
    _bit("unsolicited", "the responder answered what nobody was seen to ask"),
    _count("trickles", "times", "times that a little more was sent and drew no reply"),
)

APPLICATION_COLUMNS = (
    _category("app_protocol", APP_PROTOCOLS, "The application protocol, as its payload shows it."),
    _number(
        "requests",
        "u4",
        "requests",
        "HTTP, DNS, SIP, SNMP, Kerberos or NTP requests; in other TCP, the client's turns.",
        "{} requests",
    ),
    _number(
        "refusals",
        "u4",
        "requests",
        "HTTP 4xx other than for a login, and DNS errors.",
        "{} requests refused",
    ),
    _number(
        "new_refusals", "u4", "requests", "Refusals of a path or name that was new.", "{} new names refused"
    ),
    _count("alike_replies", "replies", "encrypted replies of one size to slightly different requests"),
    _count("dns_label_length", "characters", "characters in the longest first label of a DNS name"),
    _count("login_guesses", "logins", "new secrets tried without success"),
    _count("login_new_users", "logins", "new user names tried without success"),
)

SOURCE_COLUMNS = (
    _bit("new_target", "the source had not tried this host and port in the last hour"),
    _count("target_count_2s", "connections", "connections to one host and port in 2 s"),
    _count("target_count_60s", "connections", "connections to one host and port in 60 s"),
    _count(
        "target_unrewarded_2s", "connections", "connections that drew no data from one host and port in 2 s"
    ),
    _count("target_failed_2s", "connections", "failed connections to one host and port in 2 s"),
    _count("target_failed_60s", "connections", "failed connections to one host and port in 60 s"),
    _count("target_open", "connections", "connections open to one host and port"),
    _count("target_stalled", "connections", "stalled connections held open to one host and port"),
    _count("target_login_failures_60s", "logins", "failed logins to one host and port in 60 s"),
    _count("target_brief_logins_60s", "logins", "logins to one host and port that ended early in 60 s"),
    _count("pair_ports_2s", "ports", "ports on one host in 2 s"),
    _count("pair_ports_60s", "ports", "ports on one host in 60 s"),
    _count("pair_failed_ports_60s", "ports", "ports tried in vain on one host in 60 s"),
    _count("sweep_hosts_2s", "hosts", "hosts on one port in 2 s"),
    _count("sweep_hosts_60s", "hosts", "hosts on one port in 60 s"),
    _count("sweep_failed_hosts_60s", "hosts", "hosts tried in vain on one port in 60 s"),
    _count(
        "subnet_new_targets_60s",
        "targets",
        "new host and port pairs in one subnet in 60 s",
        "Only those first tried with a `slight` connection.",
    ),
    _count(
        "subnet_closed_targets_60s",
        "targets",
        "new host and port pairs in one subnet in 60 s that were silent or closed",
    ),
    _count("subnet_failed_targets_60s", "targets", "host and port pairs tried in vain in one subnet in 60 s"),
    _count(
        "subnet_substantial_60s",
        "connections",
        "connections of real use into one subnet in 60 s",
        "Those not `slight`.",
    ),
    _count("source_count_60s", "connections", "connections from this source in 60 s"),
    _count("source_failed_subnets_60s", "subnets", "subnets where this source's connections failed in 60 s"),
    _rate("source_failed_rate_60s", "of this source's connections failing in 60 s"),
    _count("source_login_failures_60s", "logins", "failed logins from this source in 60 s"),
    _count("victim_count_2s", "connections", "connections to one host and service in 2 s"),
    _count(
        "victim_newcomers_2s",
        "sources",
        "newcomers to one host and service in 2 s",
        "0 unless this is one: see `new_target`.",
    ),
    _count("victim_sources_2s", "sources", "sources connecting to one host in 2 s"),
    _count("victim_failed_sources_2s", "sources", "sources whose connections to one host failed in 2 s"),
    _count(
        "victim_futile_packets_2s",
        "packets",
        "futile packets to one host in 2 s",
        "Failed attempts and their repeats.",
    ),
)

DECAYING_COLUMNS = (
    *(_count(window.name, window.unit, window.phrase) for window in WINDOWS),
    _count("early_milliseconds", "milliseconds", "milliseconds from first to last packet in its first 2 s"),
    _count("early_src_bytes", "bytes", "bytes sent in its first 2 s"),
    _count("early_dst_bytes", "bytes", "bytes in reply in its first 2 s"),
    _count("early_packets", "packets", "packets either way in its first 2 s"),
)
EARLY_OUTCOME = _category("early_outcome", EARLY_OUTCOMES, "How far it had got at its first snapshot.")
MEMORY_COLUMNS = (*DECAYING_COLUMNS, EARLY_OUTCOME)
"""What `featurize.windows.decaying` writes."""

ADDED_COLUMNS = PROGRESS_COLUMNS + SOURCE_COLUMNS + EXCHANGE_COLUMNS + APPLICATION_COLUMNS + MEMORY_COLUMNS
WINDOW_COLUMNS = TRAFFIC_COLUMNS + SOURCE_COLUMNS
KDD_COLUMNS = BASIC_COLUMNS + CONTENT_COLUMNS + TRAFFIC_COLUMNS
FEATURE_COLUMNS = KDD_COLUMNS + ADDED_COLUMNS
RECORD_COLUMNS = IDENTITY_COLUMNS + FEATURE_COLUMNS
COLUMNS = {column.name: column for column in RECORD_COLUMNS}

SLIDING_NAMES = frozenset(column.name for column in WINDOW_COLUMNS) | {"fleeting"}
"""What `featurize.windows.sliding` writes, which costs time and so runs only when one of them is wanted."""

FIXED_COLUMNS = ("protocol_type", "service", "land", "icmp_request", "dns_query", "server_port")
GROWING_COLUMNS = (
    "peak_packets", "peak_replies", "peak_repeats", "wrong_fragment", "login_attempts", "login_guesses",
    "authenticated", "brief_login", "root_shell", "num_compromised", "trickles", "dns_label_length",
)  # fmt: skip
HARMFUL_COUNTS = (
    *(window.name for window in WINDOWS if not window.background and window.unit != "percent"),
    *("peak_repeats", "login_attempts", "login_guesses", "trickles"),
)
"""The counts that grow with an attack's pace or length."""
EVIDENCE_NAMES = (*FIXED_COLUMNS, *GROWING_COLUMNS, *(column.name for column in MEMORY_COLUMNS))
"""These never fall. A model that reads no others judges a record as it judged the connection."""

_SNAPSHOT_FIELDS = (
    ("snapshot_time", "i8"),  # when the snapshot was taken, in nanoseconds since the epoch
    ("snapshot_clock", "i8"),  # the same moment on a clock that never runs backwards
    ("start_clock", "i8"),  # the connection's start on that clock
    ("src_wire_bytes", "u8"),
    ("dst_wire_bytes", "u8"),
    ("slot", "u4"),  # the same for all snapshots of one connection; reused after the final one
    ("interface", "u2"),
    ("outer_vlan", "u2"),
    ("inner_vlan", "u2"),
    ("first", "?"),
    ("final", "?"),  # this snapshot is the connection's record
    ("changed", "?"),  # if false, every column is as at the previous snapshot
    ("evidence_grew", "?"),  # likewise for the columns in EVIDENCE_NAMES alone
    ("end_reason", "u1"),  # an index into END_REASONS
)


def row_dtype(columns: tuple[Column, ...], extra: tuple[tuple[str, str], ...] = ()) -> np.dtype:
    """A structured type with these columns: each kind of window in a run, then the widest first."""
    fields = [(column.name, column.dtype) for column in columns]
    fields += [(name, np.dtype(dtype)) for name, dtype in extra]
    runs = {column.name: 0 for column in WINDOW_COLUMNS} | {column.name: 1 for column in DECAYING_COLUMNS}
    fields.sort(key=lambda field: (runs.get(field[0], 2), -field[1].alignment))
    return np.dtype(fields, align=True)


SNAPSHOT = row_dtype(RECORD_COLUMNS, _SNAPSHOT_FIELDS)
"""A connection at one moment: 2 s after its start, every 2 s while active, and at its end."""

SECOND = 1_000_000_000
SNAPSHOT_INTERVAL = 2 * SECOND
