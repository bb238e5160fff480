import argparse
from ipaddress import ip_network
from pathlib import Path

import pytest

from agent.cli.commands.detect import add_arguments
from agent.cli.setting_values import Endpoint, Suppression
from agent.cli.settings import OPTIONS, flag, load_settings
from agent.errors import SettingsError
from tests.support.command import ROOT


def parse(*arguments):
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    return parser.parse_args(list(map(str, arguments)))


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "ids.toml").write_text(text, encoding="utf-8")
        return tmp_path / "ids.toml"

    return write


def test_a_file_and_flags_give_the_same_settings(config):
    path = config("""\ufeff
        interface = "eth0"
        metrics = "[::1]:9100"
        home-networks = ["10.0.0.0/8", "2001:db8::/32"]
        max_connections = 5000
        suppress = ["10.0.0.5", {dest_ip = "10.1.0.0/16", dest_port = 22, class = "R2L"}]
    """)
    flags = "--interface eth0 --metrics [::1]:9100 --home-networks 10.0.0.0/8,2001:db8::/32"
    flags += " --max-connections 5000 --suppress 10.0.0.5 --suppress dest_ip=10.1.0.0/16,22,r2l"
    from_file, from_flags = load_settings(parse("--config", path)), load_settings(parse(*flags.split()))
    assert vars(from_file) == vars(from_flags) | {"config": path}
    assert from_file.metrics == Endpoint("::1", 9100)
    assert from_file.suppress == (
        Suppression(src_ip=ip_network("10.0.0.5")),
        Suppression(dest_ip=ip_network("10.1.0.0/16"), dest_port=22, attack="r2l"),
    )


def test_flags_win_and_replace_the_source(config):
    path = config('interface = "eth0"\nfilter = "tcp"\nmodel = "kdd99"\ncosts = "a.csv"')
    settings = load_settings(parse("--config", path, "--pcap", "x.pcap", "--costs", "b.csv"))
    assert (settings.pcap, settings.interface, settings.filter) == ((Path("x.pcap"),), (), None)
    assert (settings.costs, settings.model) == (Path("b.csv"), "kdd99")


def test_paths_in_the_file_are_relative_to_it(config, tmp_path):
    path = config('pcap = ["a.pcap", "-"]\nmodel = "site.model"\nalerts = "/var/log/a"')
    settings = load_settings(parse("--config", path))
    assert settings.pcap == (tmp_path / "a.pcap", Path("-"))
    assert (settings.model, settings.alerts) == (tmp_path / "site.model", Path("/var/log/a"))


def test_loading_again_reads_the_file_again(config):
    args = parse("--config", config("max-alerts-per-minute = 5"))
    before = load_settings(args)
    config("max-alerts-per-minute = 7")
    assert (before.max_alerts_per_minute, load_settings(args).max_alerts_per_minute) == (5, 7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("home-network = []", "unknown key 'home-network'; did you mean 'home-networks'"),
        ("[agent]\nmodel = 'kdd99'", "unknown key 'agent'"),
        ("model = kdd99", "not valid TOML.*line 1"),
        ("alerts = true", "alerts: expected text"),
        ("costs = ['a', 'b']", "costs: expected text"),
        ("[alerts]\nfile = 'a'", "alerts: expected text"),
        ("costs = ''", "not a file name"),
        ("metrics = 9100", "not HOST:PORT"),
        ("metrics = 'localhost:99999'", "from 0 to 65535"),
        ("max-connections = -1", "whole number"),
        ("max-connections = 20\nmax_connections = 30", "set twice"),
        ("home-networks = '10.0.0.0/33'", "not an address"),
        ("suppress = 'normal'", "not one of dos, probe"),
        ("suppress = 'host=10.0.0.1'", "not one of src_ip"),
        ("suppress = '10.0.0.1,10.0.0.2'", "src_ip twice"),
        ("suppress = [{}]", "not an address"),
        pytest.param("#" * (1 << 23), "at most", id="huge"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(config, text, cause):
    with pytest.raises(SettingsError, match=f"ids.toml.*{cause}"):
        load_settings(parse("--config", config(text)))


def test_the_manual_lists_every_flag():
    manual = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in OPTIONS if f"`{flag(name)} " not in manual] == []
