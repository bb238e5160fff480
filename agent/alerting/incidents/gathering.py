"""The compiled loop that files each suspicious connection under its source, its host and its network."""

from typing import Any

import numpy as np

from agent.alerting.incidents.candidates import (
    ANNOUNCED,
    ENDED,
    GATHERING,
    HOST,
    HOSTS,
    NETWORK,
    NO_ROW,
    OUTSIDE,
    OVERFLOW,
    PORTS,
    SOURCE,
    SOURCES,
    Candidates,
    begin_again,
    find,
    is_open,
    is_sampled,
    prefetch_source_bucket,
    prefetch_source_row,
    rank,
    try_opening,
)
from agent.alerting.incidents.evidence import (
    NOBODY,
    add_connection,
    add_open_port,
    fade,
    warrants_incident,
    weight,
)
from agent.alerting.incidents.observations import is_knock
from agent.alerting.incidents.progress import Step, follow, take_step
from agent.alerting.incidents.scopes import group_row, is_heavy, is_prominent, reported_under
from agent.alerting.incidents.thresholds import (
    MISTYPES,
    NEAR_CERTAIN,
    RETYPED_WITHIN,
    SEVERAL_TRIES,
    SHARED_BY,
)
from agent.alerting.networks import site_of
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch_whole
from models.classes import DOS, PROBE, R2L

_NEARLY_AS_CLEAR = 0.9
_BUCKET_LEAD, _ROW_LEAD = 12, 4


@compiled
def gather(
    table: Candidates,
    progress: np.ndarray,
    snapshots: np.ndarray,
    observations: np.ndarray,
    start: int,
    until: int,
) -> tuple[int, int, int, int]:
    """File observations from `start` on, until the clock reaches `until` or the tracker has news.

    Returns where to resume and three rows, each perhaps NO_ROW: two that are watched and were active or have
    just opened, and one that won a login.
    """
    latest_owner = NO_ROW
    for position in range(start, len(observations)):
        if position + _BUCKET_LEAD < len(observations):
            _prefetch(
                table,
                progress,
                observations[position + _BUCKET_LEAD],
                observations[position + _ROW_LEAD],
                latest_owner,
            )
        observation = observations[position]
        snapshot = snapshots[observation.snapshot]
        if observation.clock >= until:
            return position, NO_ROW, NO_ROW, NO_ROW
        connection = progress[snapshot.slot]
        follow(connection, snapshot)
        source = owner = winner = NO_ROW
        if observation.probability > 0:
            source, owner = _file(table, snapshot, observation, take_step(connection, snapshot, observation))
        elif observation.accepted and is_knock(snapshot):
            _file_knock(table, snapshot, observation)
        if snapshot.authenticated and not connection.logged_in:
            winner = _file_login(table, snapshot, observation, connection.credibly_of >> R2L & 1)
            connection.logged_in = winner != NO_ROW
        latest_owner = latest_owner if owner == NO_ROW else owner
        source, owner = _if_watched(table.rows, source), _if_watched(table.rows, owner)
        if max(source, owner, winner) != NO_ROW:
            return position + 1, source, owner, winner
    return len(observations), NO_ROW, NO_ROW, NO_ROW


@helper
def _prefetch(table: Candidates, progress: np.ndarray, later: Any, sooner: Any, latest_owner: int) -> None:
    """A flood's many sources are not in the processor's cache, but most join the same incident."""
    prefetch_whole(progress, later.slot)
    if _may_be_filed(later):
        prefetch_source_bucket(table, later, latest_owner)
    if _may_be_filed(sooner):
        prefetch_source_row(table, sooner)


@helper
def _may_be_filed(observation: Any) -> bool:
    return observation.probability > 0 and (observation.changed or not observation.flagged)


@helper
def _if_watched(rows: np.ndarray, row: int) -> int:
    if row == NO_ROW or not rows[row].watched:
        return NO_ROW
    rows[row].watched = False
    return row


@helper
def _file(table: Candidates, snapshot: Any, observation: Any, step: Step) -> tuple[int, int]:
    """Returns the rows of a credible connection's source and of the incident that it belongs to."""
    rows, actor, target = table.rows, snapshot.src_ip, snapshot.dest_ip
    passed = snapshot.final and not observation.flagged
    if not (step.counts or passed):
        return NO_ROW, NO_ROW
    host = network = NO_ROW
    if observation.outside:
        source = find(table, OUTSIDE, NOBODY, NOBODY, observation, True)
    else:
        source = find(table, SOURCE, actor.high, actor.low, observation, observation.attack != DOS)
        if source == NO_ROW or rows[source].totals.distinct[HOSTS] < SHARED_BY:
            host = find(table, HOST, target.high, target.low, observation, True)
        site_high, site_low = site_of(target)
        network = find(table, NETWORK, site_high, site_low, observation, True)
        if _is_announced(rows, host):
            network = NO_ROW
        if _is_announced(rows, source):  # it stands out, and would only distort the group's mean
            host = NO_ROW if _is_announced(rows, host) else host
            network = NO_ROW if _is_announced(rows, network) else network
    if passed:
        _note_passed(table, (source, host, network), snapshot, observation)
    if not step.counts or _was_reported(rows, (source, host, network), snapshot):
        return NO_ROW, NO_ROW

    new_at_host = _add(table, host, snapshot, observation, step)[0]
    new_at_network = _add(table, network, snapshot, observation, step)[0]
    if new_at_network and new_at_host and rows[host].totals.distinct[SOURCES] == 1:
        rows[network].totals.fronts += 1
    if source == NO_ROW:
        # Most forged sources never return, and would only push real ones out of the table.
        group = host if network == NO_ROW else network
        if _is_announced(rows, group) and (new_at_host or new_at_network):
            rows[group].evidence += weight(observation, step)
            _offer_example(table, group, snapshot, observation)
            return NO_ROW, group
        source = find(table, SOURCE, actor.high, actor.low, observation, True)
        rows[source].passed += passed * (1 - observation.probability)
    _, new_host, new_port = _add(table, source, snapshot, observation, step)
    _join_groups(rows, source, host, network, observation.credible, new_host, new_port)
    owner = reported_under(rows, source)
    for row in (source, host, network):
        # One attacker's weight must not make a distributed attack of a few doubtful bystanders.
        if row != NO_ROW and (row == source or owner != source or not is_heavy(rows[source])):
            rows[row].evidence += weight(observation, step)
    if not observation.credible:
        return NO_ROW, NO_ROW
    return _open_if_warranted(table, source, owner, snapshot, observation, step)


@helper
def _is_announced(rows: np.ndarray, row: int) -> bool:
    return row != NO_ROW and rows[row].state == ANNOUNCED


@helper
def _was_reported(rows: np.ndarray, filed: tuple[int, int, int], snapshot: Any) -> bool:
    """Whether this is a late snapshot, as at a timeout, of packets from an incident that is over."""
    over = False
    for row in filed:
        over |= (
            row != NO_ROW
            and rows[row].state == ENDED
            and rows[row].reported
            and snapshot.end <= rows[row].end
        )
    return over


@helper
def _note_passed(table: Candidates, filed: tuple[int, int, int], snapshot: Any, observation: Any) -> None:
    """Hindsight: a suspicious connection was a miss if an incident shows it to be part of an attack.

    Under a host or network that goes only for those before the incident, since later ones are bystanders.
    """
    unexpected = 1 - observation.probability
    for row in filed:
        if row != NO_ROW:
            candidate = table.rows[row]
            if candidate.state == ANNOUNCED or (candidate.state == ENDED and candidate.reported):
                of_attacker = row == filed[0] and (
                    candidate.state == ANNOUNCED or snapshot.start <= candidate.end
                )
                if of_attacker or snapshot.start <= candidate.start:
                    table.status[0].hindsight_misses += unexpected
                    return
            if candidate.state != ANNOUNCED:
                fade(candidate, observation.clock)
                candidate.passed += unexpected


@helper
def _add(table: Candidates, row: int, snapshot: Any, observation: Any, step: Step) -> tuple[bool, bool, bool]:
    """Returns whether a credible connection's source, host and port are new to the candidate."""
    news = False, False, False
    if row == NO_ROW:
        return news
    candidate = table.rows[row]
    fade(candidate, observation.clock)
    if observation.credible:
        if candidate.state == ENDED:
            begin_again(table, row)
        news = add_connection(table.seen, candidate, snapshot, observation, step)
    if observation.credible or candidate.scope == SOURCE:
        candidate.totals.suspicious_tries += step.tries
    if observation.accepted and observation.attack == PROBE:
        add_open_port(candidate, snapshot.dest_port)
    rank(table, row)
    return news


@helper
def _join_groups(
    rows: np.ndarray, row: int, host: int, network: int, credible: bool, new_host: bool, new_port: bool
) -> None:
    source = rows[row]
    former = group_row(rows, row, HOST)
    if former != NO_ROW and source.light_in == rows[former].number:
        rows[former].totals.light_sources -= 1
    source.light_in = 0
    hosts = source.totals.distinct[HOSTS]
    if credible:
        _link(rows, row, HOST, host)
        _link(rows, row, NETWORK, network)
        for group in (host, network):
            if group != NO_ROW:
                rows[group].totals.source_ports += new_port
        if network != NO_ROW:
            rows[network].totals.fronts += new_host and hosts == SHARED_BY
            if host != NO_ROW:
                _link(rows, host, NETWORK, network)
    current = group_row(rows, row, HOST)
    if current != NO_ROW and hosts == 1 and not is_heavy(source):
        rows[current].totals.light_sources += 1
        source.light_in = rows[current].number


@helper
def _link(rows: np.ndarray, row: int, scope: int, group: int) -> None:
    rows[row].group_rows[scope] = group
    rows[row].group_numbers[scope] = rows[group].number if group != NO_ROW else 0


@helper
def _open_if_warranted(
    table: Candidates, source: int, owner: int, snapshot: Any, observation: Any, step: Step
) -> tuple[int, int]:
    rows = table.rows
    # While a group is small, its sources open too, and the tracker sees shortly which of the two is right.
    in_doubt = rows[owner].state != ANNOUNCED and rows[owner].totals.distinct[SOURCES] < SHARED_BY
    if in_doubt and source != owner and _is_due(rows[source], observation):
        try_opening(table, source, is_prominent(rows[source]))
    if _is_due(rows[owner], observation) and not try_opening(table, owner, is_prominent(rows[owner])):
        owner = find(table, OVERFLOW, NOBODY, NOBODY, observation, True)
        _add(table, owner, snapshot, observation, step)
        if not is_open(rows[owner]):
            try_opening(table, owner, True)
    _offer_example(table, source, snapshot, observation)
    if owner != source:
        _offer_example(table, owner, snapshot, observation)
    return source, owner


@helper
def _is_due(candidate: Any, observation: Any) -> bool:
    return candidate.state == GATHERING and warrants_incident(candidate, observation)


@helper
def _offer_example(table: Candidates, row: int, snapshot: Any, observation: Any) -> None:
    """Prefer the latest snapshot, whose windows have seen the most, unless it is much less clear."""
    candidate = table.rows[row]
    if observation.probability >= _NEARLY_AS_CLEAR * candidate.example_probability:
        candidate.example_probability = max(candidate.example_probability, observation.probability)
        for each in range(len(candidate.probabilities)):
            candidate.probabilities[each] = observation.probabilities[each]
        if is_open(candidate):
            table.examples[row] = snapshot
            candidate.example_verified = observation.verified


@helper
def _file_knock(table: Candidates, snapshot: Any, observation: Any) -> None:
    """Note the open port for a shared scan of the host, even one yet to show, and for a scanning source."""
    actor, target = snapshot.src_ip, snapshot.dest_ip
    observation.attack = PROBE
    add_open_port(
        table.rows[find(table, HOST, target.high, target.low, observation, True)], snapshot.dest_port
    )
    row = find(table, SOURCE, actor.high, actor.low, observation, False)
    if row != NO_ROW:
        source = table.rows[row]
        if source.totals.connections == 0 or is_sampled(source, HOSTS, target.high, target.low):
            add_open_port(source, snapshot.dest_port)


@helper
def _file_login(table: Candidates, snapshot: Any, observation: Any, is_counted: int) -> int:
    """If a guessing source won this login, count it and return the row of its incident."""
    rows = table.rows
    observation.attack = R2L
    source = find(table, SOURCE, snapshot.src_ip.high, snapshot.src_ip.low, observation, False)
    if source == NO_ROW or rows[source].totals.connections == 0:
        return NO_ROW
    owner = reported_under(rows, source)
    if not _was_guessed(rows[source], rows[owner], snapshot, observation, is_counted):
        return NO_ROW
    candidate = rows[owner]
    if not is_open(candidate):
        if candidate.state == ENDED:
            begin_again(table, owner)
        if not try_opening(table, owner, True):
            return NO_ROW
    if not is_counted or candidate.totals.connections == 0:
        whole = Step(True, True, 1, 0, 0, 0, 0, 1.0, 0)
        add_connection(table.seen, candidate, snapshot, observation, whole)
    candidate.totals.logins_succeeded += 1
    table.examples[owner], candidate.example_verified = snapshot, observation.verified
    return owner


@helper
def _was_guessed(source: Any, owner: Any, snapshot: Any, observation: Any, is_counted: int) -> bool:
    totals, target = source.totals, snapshot.dest_ip
    sprays_port = totals.distinct[HOSTS] > 1 and is_sampled(
        source, PORTS, NOBODY, np.uint64(snapshot.dest_port)
    )
    if not (is_counted or sprays_port or is_sampled(source, HOSTS, target.high, target.low)):
        return False
    if not (is_open(owner) or source.reported):
        return source.evidence > MISTYPES + 1
    failures = max(totals.connections - is_counted, totals.login_failures)
    if failures > MISTYPES or (source.reported and source.state != ANNOUNCED):
        return True
    if snapshot.src_guesses_1d > MISTYPES * max(snapshot.src_logins_1d, 1):  # the first ones passed unflagged
        return True
    if owner.scope == SOURCE or owner.state != ANNOUNCED or snapshot.src_logins_1d > 1:
        return False
    return observation.probability >= NEAR_CERTAIN or (failures > 0 and _takes_part(source, owner, snapshot))


@helper
def _takes_part(source: Any, shared: Any, login: Any) -> bool:
    """A user retypes at once. A shared attack's source waits its turn, or has neighbours that guess."""
    one_round = (shared.end - shared.start) / max(shared.totals.tries, 1) * shared.totals.distinct[SOURCES]
    waited = login.start - source.start >= min(RETYPED_WITHIN, one_round / 2)
    return waited or login.net_guesses_1h >= login.src_guesses_1h + SEVERAL_TRIES
