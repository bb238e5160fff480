"""A BPF expression for an incident's packets, in both directions."""

from agent.alerting.incidents.observations import has_ports
from agent.alerting.incidents.reports import DistinctValues, Report
from featurize.packets import TCP, UDP
from models.classes import PROBE

_FEW = 4
_ERRORS = "icmp[icmptype] = icmp-unreach"
_LATER_FRAGMENTS = "ip[6:2] & 0x1fff != 0"
_BEHIND_IPV6_HEADERS = f"(ip6[6] != {TCP} and ip6[6] != {UDP})"  # BPF cannot follow them; also ICMPv6


def packet_filter(report: Report) -> str:
    """It errs on the wide side, since an attack's first connections may have passed as normal."""
    parts = [part for part in (*_addresses(report), _service(report)) if part]
    untagged = expression = " and ".join(parts) or "ip or ip6"
    # Each `vlan` moves the offsets for all that follows it.
    for _ in range(report.vlan_tags):
        expression = f"({untagged}) or (vlan and ({expression}))"
    return expression


def _addresses(report: Report) -> list[str]:
    if report.scope != "source":
        return [_hosts(report.hosts) or (f"net {report.network}" if report.network else "")]
    sweeps = report.attack == PROBE and report.hosts.total > 1
    return [_hosts(report.sources), "" if sweeps else _hosts(report.hosts)]


def _hosts(addresses: DistinctValues) -> str:
    return _any_of([f"host {address}" for address in addresses.first]) if addresses.total <= _FEW else ""


def _service(report: Report) -> str:
    """A scan may have tried any port or protocol."""
    if report.attack == PROBE or report.network is None or len(report.protocols) > _FEW:
        return ""
    is_ipv6 = report.network.version == 6
    by_port = report.ports.total <= _FEW and report.pattern != "fragments"
    if by_port and all(map(has_ports, report.protocols)) and all(report.ports.first):
        services = [f"port {port}" for port in report.ports.first]
    else:
        services = [f"{'ip6' if is_ipv6 else 'ip'} proto {protocol}" for protocol in report.protocols]
    return _any_of([*services, *([_BEHIND_IPV6_HEADERS] if is_ipv6 else [_LATER_FRAGMENTS, _ERRORS])])


def _any_of(terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"({' or '.join(terms)})"
