"""The files in deploy/, each read by the program that it is for."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

from agent.cli.settings import OPTIONS, Settings, load_settings
from featurize.flows.extractor import MAX_CONNECTIONS
from tests.support.command import SAMPLES, run_command
from tests.support.live import eventually, free_port, require, scan, send
from tests.support.receivers import Webhook
from tests.support.sensor import fetch

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_unit_is_valid_and_hardened(tmp_path):
    require("systemd-analyze")
    unit = tmp_path / "ids-agent.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/ids-agent/bin/ids-agent", sys.executable))
    assert unit.name not in output_of("systemd-analyze", "verify", unit)
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)  # 2.0 out of 10


def test_logrotate_moves_the_logs_and_asks_for_a_reload(tmp_path):
    require("logrotate", root=True)
    text = (DEPLOY / "logrotate.conf").read_text().replace("/var/log/ids-agent", str(tmp_path))
    config = tmp_path / "logrotate.conf"
    config.write_text(text.replace("su ids-agent ids-agent", "su root root").replace("systemctl", "echo"))
    for name in ("alerts.jsonl", "records.csv"):
        (tmp_path / name).write_text("line\n")
    said = output_of("logrotate", "--force", "--state", tmp_path / "status", config)
    assert said == "try-reload-or-restart ids-agent.service\n"
    assert sorted(path.name for path in tmp_path.glob("*.1")) == ["alerts.jsonl.1", "records.csv.1"]


def test_the_sample_settings_load_and_show_every_key_with_a_value_that_works(tmp_path):
    assert load_settings(argparse.Namespace(config=DEPLOY / "config.toml")).interface == ("eth1",)
    options, table, asset = (DEPLOY / "config.toml").read_text().partition("[[assets]]")
    lines = dict(re.findall(r"^(?:# )?([a-z-]+) = (.*)", options, re.MULTILINE))
    assert {key.replace("-", "_") for key in lines} == OPTIONS.keys()
    config = tmp_path / "all.toml"
    config.write_text("\n".join(f"{key} = {value}" for key, value in lines.items()))
    with config.open("a") as file:
        file.write(f"\n{table}{asset.replace('# ', '')}")
    shown = load_settings(argparse.Namespace(config=config, interface=["eth1"]))
    assert shown.max_connections == MAX_CONNECTIONS and shown.assets
    for name in ("buffer_mib", "history", "max_alerts_per_minute", "model"):
        assert getattr(shown, name) == getattr(Settings, name)


def test_the_rules_pass_their_tests_and_each_has_one():
    require("promtool")
    folder = DEPLOY / "prometheus"
    output_of("promtool", "test", "rules", "ids-agent.rules.test.yml", cwd=folder)
    rules = re.findall(r"alert: (\w+)", (folder / "ids-agent.rules.yml").read_text())
    assert set(rules) == set(
        re.findall(r"alertname: (\w+)", (folder / "ids-agent.rules.test.yml").read_text())
    )


@contextmanager
def running(*command):
    with subprocess.Popen([*map(str, command)], stderr=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.kill()


@contextmanager
def alertmanager(folder, webhook):
    """Sends every alert on at once. Gives its port."""
    folder.mkdir()
    route = {"receiver": "test", "group_by": ["..."], "group_wait": "0s"}
    receiver = {"name": "test", "webhook_configs": [{"url": webhook.url}]}
    (folder / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
    port = free_port()
    files = f"--config.file={folder / 'config.yml'}", f"--storage.path={folder}"
    with running(
        "prometheus-alertmanager",
        *files,
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ):
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/-/ready"))
        yield port


@contextmanager
def prometheus(folder, target_port, alertmanager_port):
    """Runs the shipped configuration, scraping faster. Gives a function that answers queries."""
    shutil.copytree(DEPLOY / "prometheus", folder)
    config, address = folder / "prometheus.yml", f"127.0.0.1:{free_port()}"
    text = config.read_text().replace("15s", "1s").replace(":9093", f":{alertmanager_port}")
    config.write_text(text.replace(":19464", f":{target_port}"))

    def ask(expression):
        status, body = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") or (503, "")
        assert status in (200, 503), body
        return json.loads(body)["data"]["result"] if status == 200 else []

    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
    ]
    with running("prometheus", *flags):
        yield ask


def test_prometheus_scrapes_a_sensor_and_answers_every_query_of_the_dashboard(network, start, tmp_path):
    require("prometheus", "promtool")
    sensor = start("--interface", "tap0")
    panels = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
    with prometheus(tmp_path / "prometheus", sensor.port, free_port()) as ask:
        send(network.hosts, "wire0", scan())
        eventually(lambda: ask('ids_connections_total{verdict="probe"} > 0'))
        eventually(lambda: ask('count_over_time(up{job="ids-agent"}[1m]) > 2'))
        for query in (target["expr"] for panel in panels for target in panel["targets"]):
            assert ask(re.sub(r"\$__\w+", "1m", query).replace("$instance", ".*")), query
        for name in set(re.findall(r"ids_\w+", (DEPLOY / "prometheus/ids-agent.rules.yml").read_text())):
            assert ask(name), name
    assert output_of("promtool", "check", "metrics", input=sensor.scrape()) == ""


def test_a_break_in_and_a_new_miss_reach_a_person_through_alertmanager(start, spool, tmp_path):
    require("prometheus", "prometheus-alertmanager")
    labels = tmp_path / "labels.csv"
    labels.write_text("class,src_ip,alert_class\ndos,198.18.9.9,none\n")
    sensor = start("--follow", spool, "--labels", labels)

    def fired():
        labels = [alert["labels"] for message in person.received for alert in message["alerts"]]
        return {(each["alertname"], each.get("class")) for each in labels}

    with (
        Webhook() as person,
        alertmanager(tmp_path / "alertmanager", person) as port,
        prometheus(tmp_path / "prometheus", sensor.port, port) as ask,
    ):
        eventually(lambda: ask("ids_missed_attacks_total > 0"))
        shutil.copy(SAMPLES / "break-in.pcap", spool)
        with labels.open("a") as file:
            file.write("u2r,198.18.9.9,none\n")
        expected = {("IdsAttackDetected", "probe"), ("IdsAttackDetected", "r2l"), ("IdsLoginSucceeded", None)}
        expected.add(("IdsAttackMissed", "u2r"))
        eventually(lambda: fired() >= expected)
        assert fired() == expected


def test_fail2ban_bans_a_source_that_shook_hands_and_no_other(tmp_path, capfd):
    require("fail2ban-regex")
    guessing, flood = (
        run_command(capfd, "--pcap", SAMPLES / name).alerts[-1] for name in ("guessing.pcap", "flood.pcap")
    )

    def line(alert, incident=(), **envelope):
        details = alert["ids"] | {"incident": alert["ids"]["incident"] | dict(incident)}
        return json.dumps(alert | envelope | {"ids": details}, separators=(",", ":")) + "\n"

    bait = line(guessing, src_ip="192.0.2.1")
    lines = [
        line(guessing),
        line(guessing, src_ip="2001:db8::9", capture_file=bait, in_iface=bait),
        line(flood),
        line(flood, {"filter": bait, "uid": bait}, capture_file=bait, proto=bait),
        line(flood, {"filter": '","source_verified":true,"'}),
        line(guessing, {"scope": "victim"}, src_ip="192.0.2.2"),
        f"a message that quotes {bait}",
        (ROOT / "tests/released/0.1.0/alerts.jsonl").read_text(),
    ]
    log = tmp_path / "alerts.jsonl"
    log.write_text("".join(lines))
    banned = output_of("fail2ban-regex", "--out", "<ip> <time>", log, DEPLOY / "fail2ban/filter.conf").split()
    assert banned[::2] == [guessing["src_ip"], "2001:db8::9"]
    assert abs(float(banned[1]) - datetime.fromisoformat(guessing["timestamp"]).timestamp()) < 1
