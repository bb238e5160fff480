"""Which logins were won by guessing."""

import numpy as np
import pytest

from tests.support.flagged import ATTACKER, VICTIM, Sensor, alerts_for, guesses, incident, spread, states

USER = "198.18.0.7"
SHARED = guesses(10 * np.arange(50), source=("203.0.113.0", np.arange(50)))


def login(time, confidence=1e-5, **details):
    return guesses([time], confidence=confidence, **{"authenticated": 1, "login_failures": 0} | details)


def wins(alerts):
    return max((incident(alert)["logins_succeeded"] for alert in alerts), default=0)


@pytest.mark.parametrize("confidence", [1e-5, 0.3, 0.9999])
def test_a_guessers_login_alerts_at_once_whatever_the_model_makes_of_it(confidence):
    won = login(21, confidence)
    last = Sensor().feed(guesses(spread(40, 20)), won).alerts[-1]
    assert (incident(last)["logins_succeeded"], last["alert"]["severity"]) == (1, 1)
    assert last["flow_id"] == won["snapshot"]["flow_id"][0]
    assert last["alert"]["signature"] == "IDS-AGENT r2l: password guessing, login succeeded"
    assert last["ids"]["reasons"][0]["text"] == "a login succeeded"
    assert last["ids"]["probabilities"]["r2l"] > 0.25


def test_a_login_inside_the_guessing_connection_counts_once():
    turns = np.arange(10)
    session = guesses(
        2 * turns,
        as_one=True,
        login_failures=np.minimum(turns, 5),
        authenticated=turns > 5,
        src_packets=turns + 8,
    )
    assert wins(alerts_for(session)) == 1


def test_a_guesser_who_returns_with_the_password_opens_a_new_incident():
    alerts = alerts_for(guesses(spread(40, 20)), login(600))
    assert [each[0] for each in states(alerts)] == ["new", "new"]
    assert wins(alerts) == 1


def test_one_of_a_shared_attacks_sources_wins():
    last = Sensor().feed(SHARED, login(505, source="203.0.113.20")).alerts[-1]
    assert (incident(last)["scope"], last["src_ip"], last["dest_ip"]) == ("victim", "203.0.113.20", VICTIM)
    assert incident(last)["logins_succeeded"] == 1


def test_a_sprayer_wins_on_a_host_that_it_had_not_tried():
    assert (
        wins(alerts_for(guesses(spread(20, 20), host=(VICTIM, np.arange(20))), login(21, host="198.18.1.99")))
        == 1
    )


@pytest.mark.parametrize("attack", [guesses(spread(400, 400)), SHARED])
@pytest.mark.parametrize("mistypes", [0, 2])
@pytest.mark.parametrize("confidence", [1e-5, 0.1, 0.6])
def test_an_honest_user_of_the_same_server_wins_nothing(attack, mistypes, confidence):
    alerts = alerts_for(attack, login(205, confidence, source=USER, login_failures=mistypes))
    assert alerts and not wins(alerts)


@pytest.mark.parametrize("attack", [guesses(spread(400, 400)), SHARED])
@pytest.mark.parametrize("user", [USER, "192.0.2.7"])
@pytest.mark.parametrize("mistypes", [[201], [196, 201]])
def test_a_user_whose_mistypes_are_flagged_during_an_attack_wins_nothing(attack, user, mistypes):
    alerts = alerts_for(attack, guesses(mistypes, source=user), login(206, 0.9, source=user))
    assert len(states(alerts)) == 1 and not wins(alerts)


def test_a_quick_second_try_wins_if_the_sources_neighbours_are_guessing():
    assert (
        wins(alerts_for(SHARED, login(205, source="203.0.113.20", net_guesses_1h=21, src_guesses_1h=1))) == 1
    )


def test_guesses_that_passed_unflagged_count_towards_a_win():
    assert wins(alerts_for(guesses([0]), login(300, src_guesses_1d=4, src_logins_1d=1))) == 1


def test_two_mistypes_and_a_login_are_no_incident():
    assert not alerts_for(guesses([0, 5], confidence=[0.2, 0.7]), login(10, 0.5))


def test_a_guessers_login_to_some_other_server_is_not_a_win():
    assert not wins(alerts_for(guesses(spread(40, 20)), login(21, host="198.18.5.5", port=143)))


def test_a_win_passes_the_rate_limit():
    others = [
        guesses(spread(10, 0.1), source=f"10.0.0.{each}", host=f"10.{each}.1.1") for each in range(1, 5)
    ]
    alerts = Sensor(max_alerts_per_minute=1).feed(*others, guesses(spread(10, 1, 1)), login(3)).alerts
    assert (alerts[-1]["src_ip"], incident(alerts[-1])["state"], wins(alerts)) == (ATTACKER, "new", 1)


def test_many_wins_are_few_lines():
    alerts = alerts_for(guesses(spread(400, 400)), *(login(50.5 + each) for each in range(100)))
    assert len(alerts) <= 12 and wins(alerts) == 100
