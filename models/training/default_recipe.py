"""What the default model reads, and how it is trained.

Each count is scaled from about where ordinary traffic ends to about where an attack is plain, so most
ordinary connections have nearly every input at 0. No input is an address, a port number or a time of day.
"""

from models.svm.inputs import Linear, Log, OneOf
from models.training.trainer import Recipe

_THE_CONNECTION = (
    OneOf("protocol_type", ("udp",), 0.4),
    OneOf("outcome", ("reply", "one_way"), 1.5),
    OneOf("outcome", ("empty",), 0.5),
    OneOf("service", ("http", "http_443"), 0.3),
    OneOf("service", ("ecr_i",), 1.0),
    Linear("icmp_request", weight=0.4),
    Linear("dns_query", weight=1.2),
    Linear("server_port", weight=0.25),
    Linear("new_target", weight=0.3),
    Linear("failed", weight=0.4),
    Linear("still_open", weight=0.3),
    Log("src_bytes", high=10_000, weight=0.6),
    Log("src_packets", low=3, high=12, weight=0.5, when="failed"),
    Log("dst_bytes", high=10_000, weight=0.6),
    Log("target_count_60s", low=3, high=8, weight=0.6),
)
_SCANS = (
    Log("subnet_new_targets_60s", low=4, high=14, weight=1.3, when="fleeting"),
    Log("subnet_failed_targets_60s", low=4, high=14, weight=0.7, when="failed"),
    Log("subnet_substantial_60s", high=10, weight=0.8, when="fleeting"),
    Log("pair_failed_ports_60s", low=4, high=14, weight=1.2, when="slight"),
    Log("sweep_failed_hosts_60s", low=8, high=120, weight=1.2, when="failed"),
    Log("source_failed_subnets_60s", low=3, high=10, weight=0.9, when="slight"),
    Linear("source_failed_rate_60s", weight=0.6, when="failed"),
)
_FLOODS = (
    Log("target_unrewarded_2s", low=35, high=150, weight=1.4, when="unrewarded"),
    Log("target_count_2s", low=150, high=5000, weight=1.2, when="dns_query"),
    Log("victim_newcomers_2s", low=20, high=6000, weight=2.1, when="failed"),
    Log("victim_failed_sources_2s", low=20, high=120, when="failed"),
    Log("victim_futile_packets_2s", low=120, high=900, when="failed"),
    Log("victim_newcomers_2s", low=40, high=200, weight=1.2, when="icmp_request"),
    Log("victim_count_2s", low=120, high=700, when="icmp_request"),
    Log("victim_sources_2s", low=3, high=30, weight=0.6, when="icmp_request"),
    Log("src_bytes", low=80, high=400, weight=0.8, when="failed"),
    Log("peak_packets", low=1000, high=10_000, when="failed"),
    Log("peak_repeats", low=50, high=1500, weight=1.8),
    Log("peak_replies", low=100, high=3000, weight=0.5),
    Log("target_open", low=400, high=1500),
    Log("target_stalled", low=6, high=24, weight=1.3, when="still_open"),
    Linear("wrong_fragment", weight=1.5),
    Linear("land", weight=2.0),
)
_LOGINS = (
    Linear("authenticated", weight=0.8),
    Log("login_attempts", high=20, weight=0.8),
    Log("login_failures", high=14, weight=1.2),
    Log("source_login_failures_60s", low=4, high=16, weight=1.5, when="involves_login"),
    Log("target_brief_logins_60s", low=5, high=16, weight=1.2, when="suspect_login"),
    Log("target_brief_logins_60s", low=40, high=100, when="brief_login"),
    Linear("root_shell", weight=0.5),
    Linear("num_compromised", high=2, weight=1.2),
)

RECIPE = Recipe(
    inputs=_THE_CONNECTION + _SCANS + _FLOODS + _LOGINS,
    C=1.5,
    gamma=0.55,
    priors={"normal": 0.72, "dos": 0.11, "probe": 0.10, "u2r": 0.005, "r2l": 0.065},
    folds=5,
    rows_per_class=6000,
    max_vectors=320,
)
