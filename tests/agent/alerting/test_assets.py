"""Networks with costs of their own."""

import argparse
from ipaddress import ip_address, ip_network

import numpy as np
import pytest

from agent.cli.settings import load_settings
from agent.policy import load_policy
from featurize.schema import ADDRESS
from models.assets import Asset, Assets
from models.costs import write_costs
from models.prefixes import Prefixes
from models.tables.addresses import address_halves
from tests.support.command import SAMPLES, SCAN, read_metrics, run_command
from tests.support.flagged import VICTIM, alerts_for, connections, scaled_costs

NESTED = Assets(
    [
        Asset("servers", (ip_network("198.18.1.0/28"),), scaled_costs(misses=100)),
        Asset("guests", (ip_network("198.18.0.0/16"),), scaled_costs(false_alarms=100)),
    ]
)


def asset(name="a", networks='["10.0.0.0/8"]', costs='"dear.csv"', more=""):
    return f'[[assets]]\nname = "{name}"\nnetworks = {networks}\ncosts = {costs}\n{more}\n'


@pytest.fixture
def config(tmp_path):
    write_costs(scaled_costs(misses=100), tmp_path / "dear.csv")
    write_costs(scaled_costs(false_alarms=1e12, misses=7), tmp_path / "deaf.csv")

    def write(text):
        (tmp_path / "config.toml").write_text(text)
        return tmp_path / "config.toml"

    return write


@pytest.mark.parametrize("seed", range(3))
def test_the_longest_prefix_wins(seed):
    random = np.random.default_rng(seed)
    bases = [
        ip_address(text) for text in ("0.0.0.0", "10.0.0.0", "255.255.255.0", "::", "ffff:" * 7 + "ff00")
    ]
    addresses = [base + offset for base in bases for offset in range(256)]
    networks = [
        ip_network((address, address.max_prefixlen - int(random.integers(8))), strict=False)
        for address in random.choice(addresses, 60)
    ] + [ip_network("0.0.0.0/0")] * seed
    prefixes = Prefixes(networks)
    holders = (
        max((net for net in networks if each in net), key=lambda net: net.prefixlen, default=None)
        for each in addresses
    )
    found = prefixes.longest(np.array(list(map(address_halves, addresses)), ADDRESS))
    assert found.tolist() == [prefixes.numbers.get(network, 0) for network in holders]


@pytest.mark.parametrize(
    ("host", "confidence", "named"),
    [
        (VICTIM, 0.8, {"servers"}),
        ("198.19.0.1", 0.8, set()),
        ("198.19.0.1", 0.999, {None}),
        ("198.18.9.9", 0.999, set()),
    ],
)
def test_incidents_follow_the_targets_costs_and_name_it(host, confidence, named):
    alerts = alerts_for(connections([0], "probe", host=host, confidence=confidence), assets=NESTED)
    assert {alert["ids"].get("asset") for alert in alerts} == named


def test_unasked_answers_are_priced_by_their_victim():
    answer = connections([0], "probe", VICTIM, "203.0.113.1", confidence=0.8, unsolicited=1)
    details = alerts_for(answer, assets=NESTED)[0]["ids"]
    assert (details["asset"], details["risks"]["normal"]) == ("servers", pytest.approx(80))


def test_verdicts_and_their_cost_follow_the_settings_file(capfd, config, tmp_path):
    def run(networks):
        settings, metrics = config(asset("lab", networks, '"deaf.csv"')), tmp_path / "metrics"
        labels = SAMPLES / "scan.labels.csv"
        result = run_command(
            capfd, "--pcap", SCAN, "--config", settings, "--labels", labels, "--metrics-file", metrics
        )
        return result.alerts, read_metrics(metrics.read_text())

    alerts, metrics = run('"192.0.2.0/24"')
    assert alerts and metrics["ids_incidents_total", "probe"] == 1
    alerts, metrics = run('["0.0.0.0/0"]')
    missed = metrics["ids_misses_total", "probe"]
    assert not alerts and missed >= 490
    assert metrics["ids_misclassification_cost_total"] == 7 * missed


def test_ten_thousand_assets_load(config):
    text = "".join(asset(f"host {each}", f'["{ip_address("10.0.0.0") + each}"]') for each in range(10_000))
    assets = load_policy(load_settings(argparse.Namespace(config=config(text)))).assets
    assert assets.of(connections([0], "dos", host="10.0.1.0")["snapshot"]).name == "host 256"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (asset() + asset("b"), "10.0.0.0/8 is in both the assets 'a' and 'b'"),
        (asset() + asset(networks='["10.1.0.0/16"]'), "two entries are named 'a'"),
        (asset(networks='["10.0.5.16/8"]'), "entry 1 ('a'): '10.0.5.16/8' has bits set past its prefix"),
        (asset(networks='["dc1"]'), "'dc1' is not an address or a network"),
        (asset(networks="[]"), "networks is empty"),
        (asset(networks="[5]"), "networks: expected text in quotes"),
        (asset(name=" "), "name is empty"),
        (asset(costs='"absent.csv"'), "asset 'a': "),
        (asset(more='model = "kdd99"'), "other settings go above the first [[assets]]"),
        ('[[assets]]\nname = "a"\nnetworks = ["10.0.0.1"]', "costs is missing"),
        ('[assets]\nname = "a"', "as a table under [[assets]]"),
    ],
)
def test_a_wrong_entry_is_named(capfd, config, text, words):
    result = run_command(capfd, "--pcap", SCAN, "--config", config(text))
    assert result.status == 2 and words in result.err
