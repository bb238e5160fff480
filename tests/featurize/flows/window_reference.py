"""The window columns worked out the plain, slow way from each connection's own columns."""

import ipaddress
from fractions import Fraction

from featurize.schema import END_REASONS, SECOND

SYN_ERRORS, REJECTIONS = {"S0", "S2", "S3", "SH"}, {"REJ", "RSTO", "RSTR", "RSTOS0"}


def expected_windows(snapshots):
    """For each snapshot, in order, the window columns that it should have."""
    started, failures, brief, latest, columns = [], [], [], {}, {}
    for snapshot in snapshots:
        snapshot = snapshot | _keys(snapshot)
        before = latest.get(snapshot["flow_id"], {"login_failures": 0, "brief_login": 0})
        latest[snapshot["flow_id"]] = snapshot | {"held": before.get("held", True) and snapshot["still_open"]}
        now = snapshot["start_clock"] if snapshot["first"] else snapshot["snapshot_clock"] - 2 * SECOND
        new_failures = snapshot["login_failures"] - before["login_failures"]
        failures += [snapshot | {"start_clock": now}] * new_failures
        newly_brief = snapshot["brief_login"] and not before["brief_login"]
        brief += [snapshot | {"start_clock": now}] * newly_brief
        if snapshot["first"]:
            snapshot["tried"] = snapshot["src_packets"] > 0 and snapshot["outcome"] != "reply"
            earlier = _like(snapshot, _within(started, now, 3600), "src_ip", "dest_ip", "port", "tried")
            snapshot["new"] = snapshot["tried"] and not earlier
            started.append(snapshot)
            columns[snapshot["flow_id"]] = (
                _kdd(snapshot, started) | _by_source(snapshot, started) | _open(snapshot, latest)
            )
        if snapshot["first"] or new_failures or newly_brief:
            columns[snapshot["flow_id"]] |= {
                "target_brief_logins_60s": len(
                    _like(snapshot, _within(brief, now, 60), "src_ip", "dest_ip", "port")
                ),
                "target_login_failures_60s": len(
                    _like(snapshot, _within(failures, now, 60), "src_ip", "dest_ip", "port")
                ),
                "source_login_failures_60s": len(_like(snapshot, _within(failures, now, 60), "src_ip")),
            }
        if snapshot["final"] and END_REASONS[snapshot["end_reason"]] != "end_of_input":
            del latest[snapshot["flow_id"]]
        yield dict(columns[snapshot["flow_id"]])


def _keys(snapshot):
    prefix = 64 if ":" in snapshot["dest_ip"] else 24
    port = snapshot["src_port"] if snapshot["protocol_type"] == "icmp" else snapshot["dest_port"]
    return {
        "port": (snapshot["ip_protocol"], port),
        "subnet": ipaddress.ip_network((snapshot["dest_ip"], prefix), False),
    }


def _within(rows, now, seconds):
    return [row for row in rows if row["start_clock"] > now - seconds * SECOND]


def _like(snapshot, rows, *names):
    return [row for row in rows if all(row[name] == snapshot[name] for name in names)]


def _failed(rows):
    return [row for row in rows if row["failed"]]


def _distinct(rows, *names):
    return len({tuple(row[name] for name in names) for row in rows})


def _rounded(part, rows):
    return int(Fraction(100 * part, len(rows)) + Fraction(1, 2)) / 100


def _share(rows, name, values):
    return _rounded(sum(row[name] in values for row in rows), rows)


def _diversity(rows, name):
    return _rounded(_distinct(rows, name), rows) if _distinct(rows, name) > 1 else 0


def _history(rows):
    for index in range(len(rows) - 1, 0, -1):
        if rows[index]["start_clock"] - rows[index - 1]["start_clock"] >= 600 * SECOND:
            return rows[index:][-255:]
    return rows[-255:]


def _kdd(snapshot, started):
    recent = _within(started, snapshot["start_clock"], 2)
    host, service = _like(snapshot, recent, "dest_ip"), _like(snapshot, recent, "service")
    host_history, service_history = (
        _history(_like(snapshot, started, "dest_ip")),
        _history(_like(snapshot, started, "service")),
    )
    columns = {
        "count": min(len(host), 511),
        "srv_count": min(len(service), 511),
        "dst_host_count": len(host_history),
        "dst_host_srv_count": len(service_history),
        "dst_host_same_src_port_rate": _share(host_history, "src_port", {snapshot["src_port"]}),
    }
    for prefix, to_host, to_service in (("", host, service), ("dst_host_", host_history, service_history)):
        columns |= {
            f"{prefix}serror_rate": _share(to_host, "flag", SYN_ERRORS),
            f"{prefix}rerror_rate": _share(to_host, "flag", REJECTIONS),
            f"{prefix}same_srv_rate": _share(to_host, "service", {snapshot["service"]}),
            f"{prefix}diff_srv_rate": _diversity(to_host, "service"),
            f"{prefix}srv_serror_rate": _share(to_service, "flag", SYN_ERRORS),
            f"{prefix}srv_rerror_rate": _share(to_service, "flag", REJECTIONS),
            f"{prefix}srv_diff_host_rate": _diversity(to_service, "dest_ip"),
        }
    return columns


def _by_source(snapshot, started):
    short = _within(started, snapshot["start_clock"], 2)
    victim, source_short = _like(snapshot, short, "dest_ip"), _like(snapshot, short, "src_ip")
    source = _like(snapshot, _within(started, snapshot["start_clock"], 60), "src_ip")
    pair, sweep, subnet = (_like(snapshot, source, name) for name in ("dest_ip", "port", "subnet"))
    pair_short = _like(snapshot, source_short, "dest_ip")
    target, target_short = _like(snapshot, pair, "port"), _like(snapshot, pair_short, "port")
    return {
        "new_target": snapshot["new"],
        "subnet_closed_targets_60s": sum(
            row["new"] for row in _failed(subnet) if row["outcome"] != "abandoned"
        ),
        "subnet_new_targets_60s": sum(row["new"] and row["slight"] for row in subnet),
        "target_count_2s": len(target_short),
        "target_count_60s": len(target),
        "target_unrewarded_2s": sum(row["unrewarded"] for row in target_short),
        "target_failed_2s": len(_failed(target_short)),
        "target_failed_60s": len(_failed(target)),
        "pair_ports_2s": _distinct(pair_short, "port"),
        "pair_ports_60s": _distinct(pair, "port"),
        "pair_failed_ports_60s": _distinct(_failed(pair), "port"),
        "sweep_hosts_2s": _distinct(_like(snapshot, source_short, "port"), "dest_ip"),
        "sweep_hosts_60s": _distinct(sweep, "dest_ip"),
        "sweep_failed_hosts_60s": _distinct(_failed(sweep), "dest_ip"),
        "subnet_failed_targets_60s": _distinct(_failed(subnet), "dest_ip", "port"),
        "subnet_substantial_60s": sum(row["tried"] and not row["slight"] for row in subnet),
        "source_count_60s": len(source),
        "source_failed_subnets_60s": _distinct(_failed(source), "subnet"),
        "source_failed_rate_60s": _rounded(len(_failed(source)), source),
        "victim_count_2s": len(_like(snapshot, victim, "service")),
        "victim_newcomers_2s": snapshot["new"]
        * sum(row["new"] for row in _like(snapshot, victim, "service")),
        "victim_sources_2s": _distinct(victim, "src_ip"),
        "victim_failed_sources_2s": _distinct(_failed(victim), "src_ip"),
        "victim_futile_packets_2s": sum(1 + row["peak_repeats"] for row in _failed(victim)),
    }


def _open(snapshot, latest):
    held = [row for row in _like(snapshot, latest.values(), "src_ip", "dest_ip", "port") if row["held"]]
    return {
        "target_open": len(held),
        "target_stalled": sum(row["src_bytes"] == 0 or row["dst_bytes"] == 0 for row in held),
    }
