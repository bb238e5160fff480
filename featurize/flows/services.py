"""What ports and ICMP types stand for."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import ICMP, ICMPV6, TCP, UDP
from featurize.schema import SERVICES

TCP_SERVICES = {
    7: "echo", 9: "discard", 11: "systat", 13: "daytime", 15: "netstat", 20: "ftp_data", 21: "ftp",
    22: "ssh", 23: "telnet", 25: "smtp", 37: "time", 42: "name", 43: "whois", 53: "domain", 57: "mtp",
    70: "gopher", 71: "remote_job", 77: "rje", 79: "finger", 80: "http", 84: "ctf", 87: "link",
    95: "supdup", 101: "hostnames", 102: "iso_tsap", 105: "csnet_ns", 109: "pop_2", 110: "pop_3",
    111: "sunrpc", 113: "auth", 117: "uucp_path", 119: "nntp", 137: "netbios_ns", 138: "netbios_dgm",
    139: "netbios_ssn", 143: "imap4", 150: "sql_net", 175: "vmnet", 179: "bgp", 194: "IRC", 210: "Z39_50",
    389: "ldap", 433: "nnsp", 443: "http_443", 512: "exec", 513: "login", 514: "shell", 515: "printer",
    520: "efs", 530: "courier", 540: "uucp", 543: "klogin", 544: "kshell", 587: "smtp", 1521: "sql_net",
    2784: "http_2784", 5190: "aol", 6000: "X11", 6667: "IRC", 8000: "http", 8001: "http_8001", 8008: "http",
    8080: "http",
}  # fmt: skip
UDP_SERVICES = {53: "domain_u", 69: "tftp_u", 123: "ntp_u"}

MAIL_PORTS = (110, 143, 465, 587, 993, 995)
LOGIN_PORTS = (21, 22, 23, 512, 513, 990, 992, 2222, 3389, 5900, *MAIL_PORTS)
"""Remote logins and mailboxes. Databases and the web also take passwords, but from busy programs."""

_HIGH_SERVER_PORTS = (
    1080, 1194, 1433, 1701, 1723, 1812, 1813, 1883, 1900, 2049, 3128, 3306, 3478, 4500, 5060, 5061, 5222,
    5223, 5228, 5353, 5355, 5432, 5671, 5672, 6379, 8443, 8883, 8888, 9092, 9200, 11211, 27017,
)  # fmt: skip
_FIRST_REGISTERED_PORT, _FIRST_DYNAMIC_PORT = 1024, 49152
FIRST_EPHEMERAL_PORT = 32768

# Keys are (type, code); a code of None stands for any.
ICMP_SERVICES = {
    (0, None): "ecr_i", (3, None): "urp_i", (3, 1): "urh_i", (5, None): "red_i", (8, None): "eco_i",
    (11, None): "tim_i", (13, None): "tim_i", (14, None): "tim_i",
}  # fmt: skip
ICMPV6_SERVICES = {
    (1, None): "urp_i", (1, 3): "urh_i", (3, None): "tim_i", (128, None): "eco_i", (129, None): "ecr_i",
    (137, None): "red_i",
}  # fmt: skip
_ICMP_CODES = 16
_OTHER = SERVICES.index("other")


def _port_table(names: dict[int, str]) -> np.ndarray:
    table = np.full(1 << 16, SERVICES.index("private"), np.uint8)
    table[_FIRST_REGISTERED_PORT:_FIRST_DYNAMIC_PORT] = _OTHER
    table[list(names)] = [SERVICES.index(name) for name in names.values()]
    return table


def _icmp_table(names: dict[tuple[int, Any], str]) -> np.ndarray:
    table = np.full((256, _ICMP_CODES), SERVICES.index("oth_i"), np.uint8)
    for (icmp_type, code), name in names.items():
        table[icmp_type, slice(None) if code is None else code] = SERVICES.index(name)
    return table


def _port_set(*ports: int) -> np.ndarray:
    table = np.zeros(1 << 16, np.bool_)
    table[list(ports)] = True
    return table


_BY_TCP_PORT, _BY_UDP_PORT = _port_table(TCP_SERVICES), _port_table(UDP_SERVICES)
_BY_ICMP_TYPE, _BY_ICMPV6_TYPE = _icmp_table(ICMP_SERVICES), _icmp_table(ICMPV6_SERVICES)
IS_LOGIN_PORT, IS_MAIL_PORT = _port_set(*LOGIN_PORTS), _port_set(*MAIL_PORTS)
IS_SERVER_PORT = _port_set(
    *range(1, _FIRST_REGISTERED_PORT), *TCP_SERVICES, *LOGIN_PORTS, *_HIGH_SERVER_PORTS
)


@helper
def service_of(flow: Any) -> int:
    if flow.protocol == TCP:
        return _BY_TCP_PORT[flow.dest_port]
    if flow.protocol == UDP:
        return _BY_UDP_PORT[flow.dest_port]
    if flow.protocol not in (ICMP, ICMPV6):
        return _OTHER
    icmp_type, code = flow.src_port & 0xFF, min(flow.dest_port, _ICMP_CODES - 1)
    return _BY_ICMP_TYPE[icmp_type, code] if flow.protocol == ICMP else _BY_ICMPV6_TYPE[icmp_type, code]
