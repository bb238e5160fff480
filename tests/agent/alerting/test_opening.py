"""When the evidence is enough, and for which class."""

import numpy as np
import pytest

from agent.alerting.incidents.thresholds import FALSE_INCIDENT_PRICE
from models.classes import PROBE
from tests.support.flagged import (
    ATTACKER,
    VICTIM,
    Sensor,
    alerts_for,
    blamed,
    connections,
    guesses,
    incident,
    scaled_costs,
    scan,
    spread,
    states,
)

CLIMB = np.array([1e-5, 1e-4, 0.01, 0.1, 0.3, 0.6, 0.8, 0.95, 0.995, 0.9999, 0.9999, 0.9999])
LIKELY = 1 - 4 / FALSE_INCIDENT_PRICE
"""Flagged, but too doubtful for one connection to open an incident."""


def by_attacker(*attacks):
    return {("source", ATTACKER, attack) for attack in attacks}


@pytest.mark.parametrize("attack", ["dos", "probe", "u2r", "r2l"])
def test_one_near_certain_connection_is_an_incident_and_a_doubtful_one_is_not(attack):
    assert blamed(alerts_for(connections([0], attack, confidence=0.999))) == by_attacker(attack)
    assert not alerts_for(connections([0], attack, confidence=LIKELY))


def test_a_run_of_likely_connections_adds_up_unless_it_has_faded():
    assert blamed(alerts_for(scan(25, 45, confidence=LIKELY))) == by_attacker("probe")
    assert not alerts_for(scan(50, 100_000, confidence=LIKELY))


def test_scattered_false_alarms_stay_quiet():
    random = np.random.default_rng(1)
    ends = {name: ("10.0.0.0", random.integers(0, 40, 50)) for name in ("source", "host")}
    times, confidence = np.sort(random.uniform(0, 1800, 50)), random.uniform(0.5, 0.65, 50)
    assert not alerts_for(connections(times, "dos", confidence=confidence, **ends))


@pytest.mark.parametrize("attack", ["probe", "r2l"])
def test_dear_misses_name_a_slow_attack_sooner_and_dear_false_alarms_later(attack):
    def tries_needed(**scales):
        slow = connections(300 * np.arange(len(CLIMB)), attack, confidence=CLIMB)
        return next(count for count in range(1, 13) if alerts_for(slow[:count], costs=scaled_costs(**scales)))

    assert tries_needed(misses=100) < tries_needed() < tries_needed(false_alarms=100)
    assert tries_needed(misses=7, false_alarms=7) == tries_needed()


@pytest.mark.parametrize("attack", ["dos", "probe", "r2l"])
@pytest.mark.parametrize("misses", [1, 100, 10_000])
def test_no_cost_names_a_bystander(attack, misses):
    look_alike = connections(spread(20_000, 60), attack, source="198.18.0.7", confidence=0.05)
    others = connections(spread(200, 60), attack, source=("198.18.9.0", np.arange(200)), confidence=0.05)
    alerts = alerts_for(
        look_alike, others, connections(spread(500, 5, 30), attack), costs=scaled_costs(1, misses)
    )
    assert blamed(alerts) == by_attacker(attack)


def test_a_heavy_attacker_lends_no_weight_to_doubtful_neighbours():
    doubtful = connections([5, 6, 7], "dos", source=("198.18.9.0", [1, 2, 3]), confidence=0.6)
    assert blamed(alerts_for(connections(spread(50_000, 10), "dos"), doubtful)) == by_attacker("dos")


def test_dear_false_alarms_still_name_a_loud_attack():
    assert blamed(alerts_for(scan(confidence=0.995), costs=scaled_costs(100))) == by_attacker("probe")


def test_dear_break_ins_bring_more_of_them_and_no_scans():
    costs = scaled_costs(misses=np.array([1, 1, 1, 1, 100]))
    guessing = guesses([0, 60], confidence=0.45)
    unclear = connections(spread(50, 60), {"probe": 0.9, "r2l": 0.1}, source="198.18.0.7", confidence=0.6)
    assert not alerts_for(guessing, unclear)
    assert blamed(alerts_for(guessing, unclear, costs=costs)) == by_attacker("r2l")
    plain_scan = connections(spread(50, 1), {"probe": 0.98, "r2l": 0.02})
    assert blamed(alerts_for(plain_scan, costs=costs)) == by_attacker("probe")


def test_an_incident_is_named_for_its_risk_though_the_cheapest_verdict_is_probe():
    suspected, costs = connections(spread(2000, 10), "r2l", confidence=0.3), scaled_costs(misses=100)
    assert costs.risks(suspected["probabilities"][0]).argmin() == PROBE
    assert blamed(alerts_for(suspected, costs=costs)) == by_attacker("r2l")


def test_a_whole_attack_inside_one_connection_weighs_more_than_one_try():
    assert not alerts_for(connections([0], "dos", confidence=LIKELY, src_packets=3))
    assert blamed(alerts_for(connections([0], "dos", confidence=LIKELY, src_packets=300_000))) == by_attacker(
        "dos"
    )


def test_one_connection_counts_again_only_while_it_is_active():
    def flood(packets):
        return connections(spread(30, 60), "dos", confidence=LIKELY, as_one=True, src_packets=packets)

    assert not alerts_for(flood(5000))
    assert {incident(alert)["connections"] for alert in alerts_for(flood(5000 * np.arange(1, 31)))} == {1}


@pytest.mark.parametrize("strays", [slice(0, 8), slice(50, None, 40), slice(3000, 3030), slice(-20, None)])
@pytest.mark.parametrize("other", ["probe", "r2l"])
def test_a_few_connections_of_another_class_stay_in_the_main_incident(strays, other):
    flood = connections(spread(6000, 60), "dos")
    flood["probabilities"][strays] = connections([0], other)["probabilities"]
    alerts = Sensor().feed(flood).wait_until(2000).alerts
    assert blamed(alerts) == by_attacker("dos")
    last = incident(alerts[-1])
    assert last["connections"] + last["other_classes"][other] == 6000


@pytest.mark.parametrize(
    ("second", "attack"),
    [
        (guesses(spread(4, 1, 5)), "r2l"),
        (connections(spread(25, 1, 5), "r2l"), "r2l"),
        (connections(spread(500, 5, 2), "dos"), "dos"),
        (connections([30], "dos", wrong_fragment=2), "dos"),
    ],
)
def test_a_second_attack_by_the_same_source_has_its_own_incident(second, attack):
    alerts = alerts_for(scan(1000, 10), second)
    assert blamed(alerts) == by_attacker("probe", attack)
    assert len(states(alerts)) == 2


def test_a_slow_scan_during_the_same_sources_flood_has_its_own_incident():
    alerts = alerts_for(connections(spread(30_000, 30), "dos"), scan(25, 25, 2))
    assert blamed(alerts) == by_attacker("probe", "dos")


def test_the_sender_of_unasked_answers_is_the_source():
    ends = {"source": VICTIM, "host": ATTACKER, "src_port": np.arange(1, 51), "port": 53}
    answers = connections(spread(50, 1), "probe", unsolicited=1, src_packets=0, dst_packets=1, **ends)
    last = alerts_for(answers)[-1]
    assert (last["src_ip"], last["src_port"], last["dest_ip"]) == (ATTACKER, 53, VICTIM)
    assert (incident(last)["ports"], last["flow"]["pkts_toserver"], incident(last)["open_ports"]) == (
        50,
        1,
        [],
    )


def test_an_incident_reveals_its_earlier_misses():
    def hindsight(confidence):
        sensor = Sensor().feed(connections(np.arange(len(confidence)), "probe", confidence=confidence))
        sensor.finish()
        return sensor.alerter.tracker.hindsight_misses

    assert hindsight(CLIMB[:7]) == 0
    assert hindsight(CLIMB) == pytest.approx((1 - CLIMB[2:5]).sum(), rel=0.01)
