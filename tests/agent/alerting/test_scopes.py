"""Whom an incident names."""

from ipaddress import ip_network

import numpy as np
import pytest

from agent.alerting.incidents import thresholds
from featurize.packets import UDP
from featurize.schema import SECOND
from tests.support.flagged import (
    ATTACKER,
    VICTIM,
    Sensor,
    alerts_for,
    blamed,
    connections,
    forged_flood,
    guesses,
    incident,
    scaled_costs,
    scan,
    spread,
    states,
)

SCANNER = "198.18.0.99"


def assert_one_about_the_victim(alerts, sources):
    assert len(states(alerts)) == 1 and len(alerts) <= 12
    last = incident(alerts[-1])
    assert (last["scope"], last["state"], last["sources"]) == ("victim", "ended", sources)


@pytest.mark.parametrize("sources", [12, 300, 1 << 24])
def test_a_flood_from_many_sources_is_one_incident_about_the_victim(sources):
    flood = forged_flood(100_000, 60, sources)
    alerts = alerts_for(flood)
    assert blamed(alerts) == {("victim", VICTIM, "dos")}
    assert_one_about_the_victim(
        alerts, pytest.approx(len(np.unique(flood["snapshot"]["src_ip"]["low"])), rel=0.01)
    )
    assert incident(alerts[-1])["connections"] == 100_000


def test_forged_sources_that_take_turns_are_not_named():
    flood = connections(spread(20_000, 10), "dos", source=("10.0.0.0", np.arange(20_000) // 50))
    assert blamed(alerts_for(flood)) == {("victim", VICTIM, "dos")}


def test_a_floods_misclassified_connections_name_no_forged_source():
    flood = forged_flood(20_000, 20, 1 << 24)
    flood["probabilities"][100::500] = scan(1)["probabilities"]
    assert blamed(alerts_for(flood)) == {("victim", VICTIM, "dos")}


@pytest.mark.parametrize("gap", [0.01, 3, 300])
def test_a_scan_shared_by_25_sources_is_one_incident(gap):
    turns = np.arange(100)
    shared = connections(
        turns // 4 * gap + turns % 4 / 1000, "probe", source=("203.0.113.0", turns // 4), port=turns
    )
    assert_one_about_the_victim(alerts_for(shared), 25)


@pytest.mark.parametrize("gap", [0.01, 3, 300])
def test_guessing_shared_by_50_sources_is_one_incident(gap):
    assert_one_about_the_victim(
        alerts_for(guesses(gap * np.arange(50), source=("203.0.113.0", np.arange(50)))), 50
    )


def test_heavy_sources_that_prove_to_be_many_are_merged():
    turns = np.arange(500)
    alerts = alerts_for(
        connections(
            turns // 20 * 5 + turns % 20 / 1000, "probe", source=("203.0.113.0", turns // 20), port=turns
        )
    )
    last = incident(alerts[-1])
    assert len(alerts) <= 12 and (last["scope"], last["sources"]) == ("victim", 25)
    assert [incident(alert).get("merged_into") for alert in alerts].count(last["uid"]) == 3
    assert all(each[0] == "new" and each[-1] == "ended" for each in states(alerts))


@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize("sources", [40, 1 << 24])
def test_a_flood_spread_over_a_network_is_one_incident(bits, sources):
    hosts = "198.19.16.0", np.random.default_rng(1).integers(0, 1 << bits, 50_000)
    alerts = alerts_for(forged_flood(50_000, 20, sources, host=hosts))
    assert len(states(alerts)) == 1
    assert {alert["ids"]["kind"] for alert in alerts} == {"carpet_bombing"}
    assert incident(alerts[-1])["target_network"] == f"198.19.16.0/{32 - bits}"


def test_two_victims_in_one_network_each_have_an_incident():
    alerts = alerts_for(forged_flood(5000, 5, 1 << 24), forged_flood(5000, 5, 1 << 24, 1, host="198.18.1.2"))
    assert blamed(alerts) == {("victim", VICTIM, "dos"), ("victim", "198.18.1.2", "dos")}


def test_reflection_names_the_victim_and_not_even_the_busiest_reflector():
    reflectors = "203.0.113.0", np.where(np.arange(3000) % 3, np.arange(3000) % 200, 0)
    answers = connections(spread(3000, 5), "dos", VICTIM, reflectors, 53, unsolicited=1, ip_protocol=UDP)
    alerts = alerts_for(answers)
    assert blamed(alerts) == {("victim", VICTIM, "dos")}
    assert alerts[-1]["ids"]["kind"] == "reflection"


def test_answers_that_the_victim_refuses_are_reflection_too():
    answers = forged_flood(3000, 5, 200, ip_protocol=UDP, src_port=53, port=50_000, outcome="refused")
    assert {alert["ids"]["kind"] for alert in alerts_for(answers)} == {"reflection"}


def test_a_land_attack_is_not_blamed_on_its_victim():
    assert blamed(alerts_for(connections(spread(50, 5), "dos", VICTIM, land=1))) == {
        ("victim", VICTIM, "dos")
    }


def test_a_few_attackers_are_each_named():
    alerts = alerts_for(forged_flood(3000, 5, sources=3))
    assert blamed(alerts) == {("source", f"10.0.0.{last}", "dos") for last in range(3)}


def test_attackers_who_come_one_after_another_are_each_named():
    alerts = alerts_for(*(scan(100, 1, 200 * turn, source=f"203.0.113.{turn}") for turn in range(9)))
    assert blamed(alerts) == {("source", f"203.0.113.{turn}", "probe") for turn in range(9)}


def test_sweeps_of_the_same_hosts_name_their_sources():
    sweeps = [
        connections(spread(200, 20, 30 * turn), "probe", f"10.0.0.{turn}", (VICTIM, np.arange(200)))
        for turn in range(3)
    ]
    assert blamed(alerts_for(*sweeps)) == {("source", f"10.0.0.{turn}", "probe") for turn in range(3)}


@pytest.mark.parametrize("host", [VICTIM, "198.18.1.2"])
def test_a_slow_scan_hidden_in_a_forged_flood_is_reported(host):
    alerts = alerts_for(forged_flood(150_000, 30, 1 << 24), scan(25, 25, 2, source=SCANNER, host=host))
    assert blamed(alerts) == {("victim", VICTIM, "dos"), ("source", SCANNER, "probe")}


def test_a_heavy_attacker_is_named_beside_a_distributed_attack():
    alerts = alerts_for(forged_flood(40, 2, 1000), connections(spread(5000, 10), "dos"))
    assert ("source", ATTACKER, "dos") in blamed(alerts)


@pytest.mark.parametrize("misses", [1, 100])
@pytest.mark.parametrize("users", [1, 3])
@pytest.mark.parametrize(
    ("attack", "slip"),
    [
        (connections(spread(5000, 10), "dos"), "dos"),
        (connections(spread(5000, 10), "dos"), "probe"),
        (scan(1000, 10), "probe"),
        (guesses(spread(100, 10)), "r2l"),
        (guesses(spread(100, 10), source=("203.0.113.0", np.arange(100))), "r2l"),
    ],
)
def test_a_bystanders_slip_at_a_host_under_attack_opens_no_incident(attack, slip, users, misses):
    slips = connections(3.05 + 2 * np.arange(users), slip, source=("198.18.9.1", np.arange(users)))
    alerts = alerts_for(attack, slips, costs=scaled_costs(misses=misses))
    assert blamed(alerts) == blamed(alerts_for(attack)) and len(states(alerts)) == 1


@pytest.mark.parametrize("attack", [scan(12, 120), guesses(spread(12, 120)), guesses(spread(300, 3))])
@pytest.mark.parametrize("later", [0, 1, 50])
def test_two_unrelated_attackers_of_one_host_are_each_named(attack, later):
    second = attack.copy()
    second["snapshot"]["src_ip"]["low"] += 33
    second["snapshot"]["slot"] += 70_000
    for column in ("start", "end", "snapshot_time", "snapshot_clock", "start_clock"):
        second["snapshot"][column] += later * SECOND + 1
    named = {address for scope, address, _ in blamed(alerts_for(attack, second)) if scope == "source"}
    assert named == {ATTACKER, SCANNER}


def test_each_source_that_keeps_guessing_is_named_however_many_do():
    alerts = alerts_for(guesses(spread(480, 60), source=("203.0.113.0", np.arange(480) % 12)))
    verified = {alert["src_ip"] for alert in alerts if incident(alert)["scope"] == "source"}
    assert verified == {f"203.0.113.{last}" for last in range(12)}


def test_a_trickle_of_scans_taken_for_floods_is_no_carpet_bombing():
    turns = np.arange(100)
    trickle = connections(spread(100, 500, 20), "dos", ("46.0.0.0", turns), ("198.18.1.0", turns))
    assert {attack for _, _, attack in blamed(alerts_for(internet_noise(256, 1), trickle))} == {"probe"}
    burst = forged_flood(300, 1, 1 << 24, port=np.arange(300))
    for column in ("start", "end", "snapshot_time", "snapshot_clock", "start_clock"):
        burst["snapshot"][column] += 510 * SECOND
    assert ("victim", VICTIM, "dos") in blamed(alerts_for(internet_noise(256, 1), trickle, burst))


def internet_noise(hosts, tries):
    """Ten new scanners a second for ten minutes."""
    random, count = np.random.default_rng(2), 6000
    sources, ports = (random.integers(1, top, count).repeat(tries) for top in (1 << 24, 1000))
    targets = "198.18.1.0", random.integers(0, hosts, count * tries)
    return connections(spread(count * tries, 600), "probe", ("45.0.0.0", sources), targets, ports)


@pytest.mark.parametrize(("hosts", "tries"), [(2, 1), (256, 1), (256, 12), (50_000, 2)])
@pytest.mark.parametrize(("source", "ports"), [("10.1.2.3", 3), (SCANNER, 3), ("203.0.113.5", 20)])
def test_internet_noise_is_a_few_lines_and_hides_no_inside_or_heavy_source(hosts, tries, source, ports):
    alerts = alerts_for(internet_noise(hosts, tries), scan(ports, 200, 300, source=source))
    assert ("source", source, "probe") in blamed(alerts)
    assert len(alerts) <= 40


def test_outside_scanners_share_one_low_severity_summary():
    outside = [scan(40, 20, source=f"203.0.113.{last}") for last in range(30)]
    guessing = guesses(spread(20, 5), source="203.0.113.200")
    alerts = alerts_for(*outside, guessing, scan(), home_networks=(ip_network("198.18.0.0/15"),))
    assert blamed(alerts) == {
        ("outside", None, "probe"),
        ("source", ATTACKER, "probe"),
        ("source", "203.0.113.200", "r2l"),
    }
    last = [alert for alert in alerts if incident(alert)["scope"] == "outside"][-1]
    assert (last["alert"]["severity"], incident(last)["sources"], incident(last)["connections"]) == (
        3,
        30,
        1200,
    )


def test_attackers_beyond_the_open_limit_share_one_incident_but_an_insider_has_room():
    each = np.arange(3000)
    storm = connections(spread(3000, 5), "probe", ("45.0.0.0", each), ("64.0.0.0", each << 16))
    sensor = Sensor(max_alerts_per_minute=8).feed(storm, scan(5, 0.1, 6))
    assert sensor.alerter.tracker.open_incidents <= thresholds.MAX_OPEN_PER_CLASS
    alerts = sensor.finish()
    overflow = [incident(alert) for alert in alerts if incident(alert)["scope"] == "overflow"]
    assert overflow[-1]["sources"] + sensor.alerter.opened["probe"] - 2 == pytest.approx(3000, rel=0.01)
    assert ("source", ATTACKER, "probe") in blamed(alerts)
