"""Which of an attack's snapshots have anything to teach.

An attack's first few connections look like any others. Trained on them, the SVM would seize on some accident
of the tool, so they are left out. This only picks rows for training: it never scores one.
"""

import numpy as np

from featurize.schema import COLUMNS
from models.classes import DOS, PROBE, R2L, U2R


class _Snapshots:
    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows

    def reach(self, **floors: float) -> np.ndarray:
        """Where any one of these columns is at its floor or above."""
        return np.any([self._rows[name] >= floor for name, floor in floors.items()], axis=0)

    def have(self, column: str, *names: str) -> np.ndarray:
        return np.isin(self._rows[column], [COLUMNS[column].names.index(name) for name in names])


def shows_attack(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    snapshots = _Snapshots(rows)
    shown = {
        PROBE: _shows_scan(snapshots),
        DOS: _shows_flood(snapshots),
        R2L: _shows_guessing(snapshots),
        U2R: snapshots.reach(root_shell=1, num_compromised=1),
    }
    # The model must never learn to blame a host for its replies.
    heard = snapshots.reach(src_packets=1) & ~snapshots.have("outcome", "reply")
    return heard & np.any([(classes == label) & telling for label, telling in shown.items()], axis=0)


def _shows_scan(snapshots: _Snapshots) -> np.ndarray:
    reach = snapshots.reach
    # Peers on high ports come and go, an offline device tries web server after web server, and a tap that
    # misses the answers shows a resolver failing everywhere.
    unusual_port = reach(server_port=1) & ~snapshots.have("service", "http", "http_443")
    scattered = unusual_port & reach(sweep_failed_hosts_60s=15) & reach(source_failed_rate_60s=0.7)
    scattered |= reach(sweep_failed_hosts_60s=70) & reach(source_failed_rate_60s=0.9)
    scattered &= reach(failed=1) & reach(fleeting=1) & ~reach(dns_query=1)
    sweeping = reach(fleeting=1) & reach(subnet_new_targets_60s=9)
    return sweeping | reach(slight=1) & (scattered | reach(pair_failed_ports_60s=9))


def _shows_flood(snapshots: _Snapshots) -> np.ndarray:
    reach, is_tcp = snapshots.reach, snapshots.have("protocol_type", "tcp")
    failing = (
        reach(peak_packets=3000, victim_futile_packets_2s=350)
        | reach(victim_newcomers_2s=50) & reach(victim_failed_sources_2s=50)
        | is_tcp & reach(peak_repeats=90)
    )
    pinging = reach(victim_newcomers_2s=100) | reach(victim_count_2s=400) & reach(victim_sources_2s=15)
    flooding = (
        reach(wrong_fragment=1, peak_repeats=600, target_open=800)
        | reach(still_open=1) & reach(target_stalled=15)
        | is_tcp & reach(peak_repeats=200)
        | reach(unrewarded=1) & reach(target_unrewarded_2s=80)  # fewer may be a pool of workers retrying
        | reach(failed=1) & failing
        | reach(icmp_request=1) & pinging
    )
    # Echo replies from a few hosts are more likely a flood's answers than a flood.
    flooding &= ~snapshots.have("service", "ecr_i") | reach(victim_failed_sources_2s=50)
    flooding &= ~reach(dns_query=1) | reach(target_count_2s=3000, victim_newcomers_2s=3000)
    # Small datagrams to many ports are a scan, whatever their sender had in mind.
    flooding &= ~reach(pair_failed_ports_60s=9) | reach(src_bytes=200)
    return flooding | reach(land=1)


def _shows_guessing(snapshots: _Snapshots) -> np.ndarray:
    reach = snapshots.reach
    return (
        reach(login_attempts=12)
        | reach(involves_login=1) & reach(source_login_failures_60s=10)
        | reach(suspect_login=1) & reach(target_brief_logins_60s=10)
        | reach(brief_login=1) & reach(target_brief_logins_60s=70)
    )
