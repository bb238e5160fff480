"""The shipped model on the public cases: attacks that are hard to see, and what resembles them."""

import csv
from ipaddress import ip_address, ip_network

from tests.support.command import run_command

FIRST_ROUND = "monitor-every-5-min.pcap.gz"  # nothing tells it from a sweep
FORGED_SOURCES = {"gre-flood.pcap.gz": "127.0.0.1"}  # what its packets say
MOST_LINES = 12


def faults(alerts, truth):
    classes = {alert["ids"]["class"] for alert in alerts}
    if truth["file"] == FIRST_ROUND:
        incidents = {alert["ids"]["incident"]["uid"] for alert in alerts}
        return ["more than its first round"] * (len(incidents) > 1)
    found = [f"classes {classes}"] * (classes != set(truth["class"].split()) - {"normal"})
    found += ["too many lines"] * (len(alerts) > MOST_LINES)
    if attacker := FORGED_SOURCES.get(truth["file"], truth["attacker"]):
        found += ["another attacker"] * ({alert["src_ip"] for alert in alerts} != {attacker})
    elif alerts:
        found += ["no victim's incident"] * (alerts[-1]["ids"]["incident"]["scope"] != "victim")
    if truth["victim"]:
        victims = ip_network(truth["victim"])
        found += ["another victim"] * any(ip_address(alert["dest_ip"]) not in victims for alert in alerts)
    return found


def wrong_captures(capfd, folder, truths):
    found = {
        each["file"]: faults(run_command(capfd, "--pcap", folder / each["file"]).alerts, each)
        for each in truths
    }
    return {name: wrong for name, wrong in found.items() if wrong}


def read_truth(folder):
    with (folder / "truth.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_case_is_named_rightly_or_stays_quiet(capfd, shared_data):
    truths = read_truth(shared_data / "cases")
    assert len(truths) >= 40
    assert wrong_captures(capfd, shared_data / "cases", truths) == {}


def test_every_lab_attack_names_its_attacker_and_nobody_else(capfd, shared_data):
    truths = [
        {"file": row["capture"], "class": row["class"], "attacker": row["src_ip"], "victim": ""}
        for row in read_truth(shared_data / "lab")
    ]
    assert len(truths) == 13
    assert wrong_captures(capfd, shared_data / "lab", truths) == {}
