"""When an incident's lines are written, and which are held back."""

from dataclasses import replace
from ipaddress import ip_address

import numpy as np
import pytest

from agent.alerting.suppression import Suppressions
from agent.cli.setting_values import parse_suppression
from models.classes import CLASSES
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
    scan,
    spread,
    states,
)


def test_a_scan_is_a_few_lines_with_exact_counts():
    alerts = alerts_for(scan())
    assert states(alerts) == [["new", "ended"]]
    assert blamed(alerts) == {("source", ATTACKER, "probe")}
    last = incident(alerts[-1])
    assert (last["connections"], last["ports"], last["targets"], last["sources"]) == (1000, 1000, 1, 1)
    assert (last["first_targets"], last["first_ports"]) == ([VICTIM], [1, 2, 3, 4, 5, 6, 7, 8])


def test_repeated_targets_are_counted_once():
    turns = np.arange(3000)
    sweep = connections(spread(3000, 5), "probe", host=(VICTIM, turns % 250), port=turns % 7)
    last = incident(alerts_for(sweep)[-1])
    assert (last["connections"], last["targets"], last["ports"]) == (3000, 250, 7)


def test_a_fast_attack_is_reported_and_ends_though_the_link_goes_silent():
    sensor = Sensor().feed(scan(100, 0.01))
    assert not sensor.alerts
    assert states(sensor.wait_until(3).alerts) == [["new"]]
    assert states(sensor.wait_until(75).alerts) == [["new", "ended"]]


def test_roll_ups_back_off_and_the_incident_ends():
    sensor = Sensor().feed(connections(spread(6000, 60), "dos"))
    assert sensor.alerter.tracker.open_incidents == 1
    lines = [incident(alert) for alert in sensor.wait_until(140).alerts]
    assert [line["state"] for line in lines] == ["new", "ongoing", "ongoing", "ended"]
    assert lines[-1]["connections"] == 6000
    assert len({(line["id"], line["uid"], line["start"]) for line in lines}) == 1
    assert (sensor.alerter.tracker.open_incidents, sensor.alerter.opened) == (0, {"dos": 1})


@pytest.mark.parametrize("gap", [5, 45, 300, 900])
def test_an_attack_of_twelve_hours_is_one_incident_of_few_lines(gap):
    (lines,) = states(alerts_for(guesses(np.arange(0, 12 * 3600, gap))))
    assert len(lines) <= 12 and (lines[0], lines[-1]) == ("new", "ended")


def test_a_later_attack_is_a_new_incident():
    alerts = alerts_for(scan(50, 0.1), scan(70, 0.1, start=200))
    assert states(alerts) == [["new", "ended"]] * 2
    assert [incident(alert)["connections"] for alert in alerts] == [50, 50, 70, 70]


def test_a_connection_that_times_out_after_its_incident_opens_no_other():
    late = scan(1, source=ATTACKER, src_port=5)
    late["snapshot"]["snapshot_clock"] += 300 * 10**9
    assert len(states(alerts_for(scan(100, 1, 0.1), late))) == 1


def test_listeners_get_each_event_even_on_a_terminal():
    sensor, events = Sensor(is_terminal=True), []
    sensor.alerter.listeners.append(events.append)
    sensor.feed(scan()).alerter.finish()
    assert events == alerts_for(scan())
    assert b"port scan; over 99% likely" in sensor.text[0]


@pytest.mark.parametrize(
    ("rule", "silenced"),
    [
        (ATTACKER, True),
        ("198.18.0.0/24,probe", True),
        (f"dest_ip={VICTIM},dest_port=80", True),
        (VICTIM, False),
        (f"{ATTACKER},dos", False),
        ("dest_port=81", False),
        ("2001:db8::/32", False),
    ],
)
def test_suppressed_alerts_are_counted_and_not_written(rule, silenced):
    sensor = Sensor(suppress=(parse_suppression(rule),)).feed(connections(spread(50, 0.1), "probe"))
    assert len(sensor.finish()) == 2 * (not silenced)
    assert (sensor.alerter.suppressed["probe"], sensor.alerter.opened["probe"]) == (
        2 * silenced,
        not silenced,
    )


@pytest.mark.parametrize("seed", range(5))
def test_nested_rules_match_as_each_would_by_itself(seed):
    random = np.random.default_rng(seed)

    def random_rule():
        networks = [
            f"{end}=10.0.0.{random.integers(256)}/{random.integers(25, 33)}" for end in ("src_ip", "dest_ip")
        ]
        parts = [*networks, f"dest_port={random.integers(9)}", f"class={random.choice(CLASSES[1:])}"]
        return parse_suppression(",".join(random.choice(parts, random.integers(2, 5), replace=False)))

    rules = [random_rule() for _ in range(40)]
    sources, hosts, ports, attacks = (random.integers(0, top, 500) for top in (256, 256, 9, 5))
    snapshots = connections(np.arange(500), "dos", ("10.0.0.0", sources), ("10.0.0.0", hosts), ports)[
        "snapshot"
    ]
    expected = [
        any(
            (rule.src_ip is None or ip_address(f"10.0.0.{source}") in rule.src_ip)
            and (rule.dest_ip is None or ip_address(f"10.0.0.{host}") in rule.dest_ip)
            and rule.dest_port in (None, port)
            and rule.attack in (None, CLASSES[attack])
            for rule in rules
        )
        for source, host, port, attack in zip(sources, hosts, ports, attacks, strict=True)
    ]
    assert 0 < sum(expected) < 500
    assert Suppressions(rules).match(snapshots, attacks.astype(np.uint8)).tolist() == expected


def test_suppressing_one_port_does_not_hide_the_rest_of_a_scan():
    alerts = alerts_for(scan(), suppress=(parse_suppression("80"),))
    assert incident(alerts[-1])["ports"] == 999


def test_a_new_suppression_silences_an_open_incident_but_for_its_end():
    sensor = Sensor().feed(scan(100, 1))
    sensor.alerter.policy = replace(sensor.alerter.policy, suppress=(parse_suppression(ATTACKER),))
    assert states(sensor.feed(scan(1000, 60, 1)).finish()) == [["new", "ended"]]


def test_alerts_over_the_rate_limit_are_summarised_and_every_written_incident_ends():
    each = np.arange(30)
    storm = connections(spread(30, 5), "probe", ("10.0.0.0", each), ("64.0.0.0", each << 16))
    sensor = Sensor(max_alerts_per_minute=5).feed(storm, connections(spread(5, 0.1, 4), "r2l")).wait_until(20)
    written, summaries = sensor.alerts[:5], sensor.alerts[5:]
    assert blamed(summaries) == {("rate_limit", None, "probe"), ("rate_limit", None, "r2l")}
    assert [incident(alert)["summarised_alerts"] for alert in summaries] == [25, 1]
    assert len({source for alert in written + summaries for source in incident(alert)["first_sources"]}) == 31
    assert sensor.alerter.summarised == {"probe": 25, "r2l": 1}
    assert states(sensor.finish())[:5] == [["new", "ended"]] * 5


@pytest.mark.parametrize("seed", range(12))
def test_any_mixture_gives_well_formed_incidents_whatever_the_batch_size(seed):
    random = np.random.default_rng(seed)
    parts = [forged_flood(300, 20, 100, seed)] + [
        connections(
            spread(count := random.integers(1, 60), 10 ** random.uniform(-1, 3.5), random.uniform(0, 3000)),
            random.choice(["normal", "dos", "probe", "r2l", "u2r"]),
            source=("10.1.0.0", random.integers(0, 12, random.choice([1, count]))),
            host=(VICTIM, random.integers(0, 9, random.choice([1, count]))),
            port=random.integers(1, 30, count),
            confidence=1 - 10 ** random.uniform(-4, 0, count),
            authenticated=random.random(count) < 0.05,
        )
        for _ in range(25)
    ]
    whole = alerts_for(*parts, max_alerts_per_minute=10**6)
    assert all(each == ["new", *["ongoing"] * (len(each) - 2), "ended"] for each in states(whole))
    assert len({incident(alert)["id"] for alert in whole}) == len(states(whole))
    assert all(incident(alert)["connections"] and alert["src_ip"] != "::" for alert in whole)
    limited = alerts_for(*parts, max_alerts_per_minute=1)
    assert any(incident(alert)["scope"] == "rate_limit" for alert in limited)
    assert alerts_for(*parts, batch=1 + seed % 2 * 36, max_alerts_per_minute=1) == limited
