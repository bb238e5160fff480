from dataclasses import replace
from ipaddress import ip_network

import numpy as np
import pytest

from agent.alerting.incidents import thresholds
from agent.cli.setting_values import parse_suppression
from models.classes import NORMAL
from models.costs import CUP_COSTS, CostMatrix
from tests.support.flagged import ATTACKER, VICTIM, Sensor, alerts_for, blamed, connections, incident, spread

SCANNER = "198.18.0.99"
BY_ATTACKER = ("source", ATTACKER)


def scan(count=1000, seconds=1, start=0, **details):
    return connections(spread(count, seconds, start), "probe", port=1 + np.arange(count), **details)


def forged_flood(count, seconds, sources, seed=0, **details):
    offsets = np.random.default_rng(seed).integers(0, sources, count)
    return connections(spread(count, seconds), "dos", source=("10.0.0.0", offsets), **details)


def scaled_costs(false_alarms=1, misses=1):
    values = CUP_COSTS.values.copy()
    values[NORMAL] *= false_alarms
    values[:, NORMAL] *= misses
    return CostMatrix(values)


def test_a_scan_is_a_few_lines_with_exact_counts():
    alerts = alerts_for(scan())
    assert [incident(alert)["state"] for alert in alerts] == ["new", "ended"]
    assert blamed(alerts) == {(*BY_ATTACKER, "probe")}
    last = incident(alerts[-1])
    assert (last["connections"], last["ports"], last["targets"], last["sources"]) == (1000, 1000, 1, 1)
    assert (last["first_targets"], last["first_ports"]) == ([VICTIM], [1, 2, 3, 4, 5, 6, 7, 8])


def test_repeated_targets_are_counted_once():
    turns = np.arange(3000)
    sweep = connections(spread(3000, 5), "probe", host=(VICTIM, turns % 250), port=turns % 7)
    last = incident(alerts_for(sweep)[-1])
    assert (last["connections"], last["targets"], last["ports"]) == (3000, 250, 7)


def test_a_fast_attack_is_reported_within_3_seconds_though_the_link_goes_silent():
    sensor = Sensor().feed(scan(100, 0.01))
    assert not sensor.alerts
    assert len(sensor.wait_until(3).alerts) == 1


def test_roll_ups_back_off_and_the_incident_ends():
    sensor = Sensor().feed(connections(spread(6000, 60), "dos"))
    assert sensor.alerter.tracker.open_incidents == 1
    lines = [incident(alert) for alert in sensor.wait_until(140).alerts]
    assert [line["state"] for line in lines] == ["new", "ongoing", "ongoing", "ended"]
    assert lines[-1]["connections"] == 6000
    assert len({(line["id"], line["start"]) for line in lines}) == 1
    assert sensor.alerter.tracker.open_incidents == 0
    assert len(alerts_for(connections(spread(36_000, 3600), "dos"))) <= 10


def test_a_later_attack_is_a_new_incident():
    first, second = map(incident, alerts_for(scan(50, 0.1), scan(70, 0.1, start=200)))
    assert (first["connections"], second["connections"], second["state"]) == (50, 70, "new")


@pytest.mark.parametrize("attack", ["dos", "probe", "u2r", "r2l"])
def test_one_connection_is_not_an_incident_but_three_clear_ones_are(attack):
    assert not alerts_for(connections([0], attack))
    assert blamed(alerts_for(connections([0, 1, 2], attack))) == {(*BY_ATTACKER, attack)}


def test_evidence_fades():
    assert not alerts_for(connections(spread(50, 5000), "probe"))


def test_a_slow_and_doubtful_attack_is_reported():
    assert blamed(alerts_for(scan(15, 45, confidence=0.65))) == {(*BY_ATTACKER, "probe")}


def test_scattered_false_alarms_stay_quiet():
    random = np.random.default_rng(1)
    flagged = connections(
        np.sort(random.uniform(0, 1800, 50)),
        "dos",
        source=("10.0.0.0", random.integers(0, 40, 50)),
        confidence=random.uniform(0.5, 1, 50),
    )
    assert not alerts_for(flagged)


def test_costs_scale_the_evidence_needed():
    def needed(costs):
        return next(count for count in range(1, 30) if alerts_for(scan(count, 0.1), costs=costs))

    assert needed(scaled_costs(misses=10)) == 1
    assert needed(CUP_COSTS) == needed(scaled_costs(7, 7)) == 3
    assert 3 < needed(scaled_costs(false_alarms=2)) < needed(scaled_costs(false_alarms=10)) <= 10


@pytest.mark.parametrize(
    ("attack", "sign"),
    [
        ("dos", {"land": 1}),
        ("dos", {"wrong_fragment": 2}),
        ("dos", {"src_packets": 5000}),
        ("u2r", {"root_shell": 1}),
        ("r2l", {"login_failures": 12}),
    ],
)
def test_one_connection_with_signs_of_its_own_is_an_incident(attack, sign):
    assert blamed(alerts_for(connections([0], attack, **sign))) == {(*BY_ATTACKER, attack)}


def test_a_doubtful_flood_inside_one_connection_is_reported_as_it_goes_on():
    snapshots = connections(spread(12, 60), "dos", confidence=0.6, new=np.arange(12) == 0, src_packets=5000)
    assert not alerts_for(snapshots[:1])
    assert {incident(alert)["connections"] for alert in alerts_for(snapshots)} == {1}


def test_later_snapshots_at_a_connection_without_signs_add_nothing():
    assert not alerts_for(connections(spread(12, 60), "dos", new=np.arange(12) == 0))


@pytest.mark.parametrize("sources", [12, 300, 1 << 24])
def test_a_flood_from_many_sources_is_one_incident_about_the_victim(sources):
    flood = forged_flood(200_000, 60, sources)
    alerts = alerts_for(flood)
    assert blamed(alerts) == {("victim", VICTIM, "dos")}
    assert len(alerts) <= 4
    assert incident(alerts[-1])["connections"] == 200_000
    distinct = len(np.unique(flood["snapshot"]["src_ip"]["low"]))
    assert incident(alerts[-1])["sources"] == pytest.approx(distinct, rel=0.01)


def test_forged_sources_that_take_turns_are_not_named():
    flood = connections(spread(20_000, 10), "dos", source=("10.0.0.0", np.arange(20_000) // 50))
    assert blamed(alerts_for(flood)) == {("victim", VICTIM, "dos")}


def test_a_few_attackers_are_each_named():
    alerts = alerts_for(forged_flood(3000, 5, sources=3))
    assert blamed(alerts) == {("source", f"10.0.0.{last}", "dos") for last in range(3)}


@pytest.mark.parametrize("host", [VICTIM, "198.18.1.2"])
@pytest.mark.parametrize("attack", ["probe", "dos"])
def test_a_slow_scan_hidden_in_a_forged_flood_is_reported(host, attack):
    hidden = connections(spread(25, 25, 2), attack, source=SCANNER, host=host, port=np.arange(25))
    alerts = alerts_for(forged_flood(300_000, 30, 1 << 24), hidden)
    assert blamed(alerts) == {("victim", VICTIM, "dos"), ("source", SCANNER, attack)}


def test_a_heavy_attacker_is_named_beside_a_crowd():
    alerts = alerts_for(forged_flood(40, 2, 1000), connections(spread(5000, 10), "dos"))
    assert (*BY_ATTACKER, "dos") in blamed(alerts)


@pytest.mark.parametrize("strays", [slice(0, 8), slice(50, None, 40), slice(3000, 3030), slice(-20, None)])
def test_a_few_connections_of_another_class_stay_in_the_main_incident(strays):
    flood = connections(spread(6000, 60), "dos")
    flood["verdict"][strays] = scan(1)["verdict"]
    alerts = Sensor().feed(flood).wait_until(500).alerts
    assert blamed(alerts) == {(*BY_ATTACKER, "dos")}
    assert len(alerts) <= 4
    last = incident(alerts[-1])
    assert last["connections"] + last["other_classes"]["probe"] == pytest.approx(6000, abs=10)


@pytest.mark.parametrize(("attack", "start"), [("r2l", 0), ("dos", 10)])
def test_a_second_attack_by_the_same_source_has_its_own_incident(attack, start):
    alerts = alerts_for(scan(), connections(spread(25, 1, start), attack))
    assert blamed(alerts) == {(*BY_ATTACKER, "probe"), (*BY_ATTACKER, attack)}


def test_outside_scanners_share_one_low_severity_summary():
    outside = [scan(40, 20, source=f"203.0.113.{last}") for last in range(30)]
    guessing = connections(spread(20, 5), "r2l", source="203.0.113.200")
    alerts = alerts_for(*outside, guessing, scan(), home_networks=(ip_network("198.18.0.0/15"),))
    assert blamed(alerts) == {
        ("outside", None, "probe"),
        (*BY_ATTACKER, "probe"),
        ("source", "203.0.113.200", "r2l"),
    }
    last = [alert for alert in alerts if incident(alert)["scope"] == "outside"][-1]
    assert (last["alert"]["severity"], incident(last)["sources"], incident(last)["connections"]) == (
        3,
        30,
        1200,
    )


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
    assert len(sensor.finish()) == (not silenced)
    assert sensor.alerter.suppressed["probe"] == silenced


def test_suppressing_one_port_does_not_hide_the_rest_of_a_scan():
    alerts = alerts_for(scan(), suppress=(parse_suppression("80"),))
    assert incident(alerts[-1])["ports"] == 999


def test_a_new_suppression_silences_an_open_incident():
    sensor = Sensor().feed(scan())
    sensor.alerter.policy = replace(sensor.alerter.policy, suppress=(parse_suppression(ATTACKER),))
    assert len(sensor.finish()) == 1


def storm(attackers):
    each = np.arange(attackers * 4) // 4
    return connections(spread(len(each), 5), "probe", source=("10.0.0.0", each), host=("10.8.0.0", each))


def test_alerts_over_the_rate_limit_are_summarised():
    guessing = connections(spread(5, 0.1, 4), "r2l")
    sensor = Sensor(max_alerts_per_minute=5).feed(storm(30), guessing).wait_until(20)
    written, summaries = sensor.alerts[:5], sensor.alerts[5:]
    assert blamed(summaries) == {("rate_limit", None, "probe"), ("rate_limit", None, "r2l")}
    assert [incident(alert)["summarised_alerts"] for alert in summaries] == [25, 1]
    named = {source for alert in written + summaries for source in incident(alert)["first_sources"]}
    assert len(named) == 31
    assert sensor.alerter.summarised == {"probe": 25, "r2l": 1}


def test_attackers_beyond_the_open_limit_share_one_incident():
    sensor = Sensor(max_alerts_per_minute=5).feed(storm(5000), connections(spread(5, 0.1, 4), "r2l"))
    assert sensor.alerter.tracker.open_incidents <= thresholds.MAX_OPEN_PER_CLASS + 2
    alerts = sensor.finish()
    overflow = [incident(alert) for alert in alerts if incident(alert)["scope"] == "overflow"]
    assert overflow[-1]["sources"] == pytest.approx(5000 - thresholds.MAX_OPEN_PER_CLASS, rel=0.01)
    assert ATTACKER in {alert["src_ip"] for alert in alerts}


@pytest.mark.parametrize("seed", range(3))
def test_alerts_do_not_depend_on_batch_size(seed):
    random = np.random.default_rng(seed)
    parts = [forged_flood(300, 20, 100, seed)] + [
        connections(
            spread(count := random.integers(1, 60), random.uniform(0.1, 100), random.uniform(0, 200)),
            random.choice(["normal", "dos", "probe", "r2l"]),
            source=("10.1.0.0", random.integers(0, 8)),
            port=random.integers(1, 30, count),
            confidence=random.uniform(0.5, 1, count),
        )
        for _ in range(25)
    ]
    whole = alerts_for(*parts, max_alerts_per_minute=6)
    assert {"source", "victim", "rate_limit"} <= {incident(alert)["scope"] for alert in whole}
    for batch in (1, 37):
        assert alerts_for(*parts, batch=batch, max_alerts_per_minute=6) == whole
