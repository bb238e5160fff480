"""An adaptation in words: who looked like an attacker, what was learned, and what it changed."""

from collections import defaultdict
from collections.abc import Iterator

from agent.alerting.incidents.reports import Report
from agent.alerting.networks import address_text
from agent.alerting.wording import headline
from agent.cli.messages import counted, printable
from agent.training.adaptation import Adaptation
from agent.training.comparison import Change, Errors
from agent.training.suspects import SUBJECT_COLUMNS
from models.classes import ATTACKS, CLASSES
from models.evaluation.report.sections import Section, percent, text_lines
from models.explain import explain
from models.tables.reader import first_few
from models.tables.times import moment

_SUSPECTS_SHOWN = 20
_WORRYING_LOSS = 0.05  # of a class's bundled examples


def report_lines(adaptation: Adaptation) -> Iterator[str]:
    yield from map(printable, _learned(adaptation))
    yield from map(printable, _suspects(adaptation))
    yield from _held_out(adaptation)
    note = "After is the saved model. It learned from this traffic, so expect more errors on other days."
    yield from text_lines(_errors("All of the traffic", adaptation.fitted, note))
    yield from text_lines(_recall(adaptation))


def warnings(adaptation: Adaptation) -> Iterator[str]:
    if adaptation.left_out:
        left_out = counted(adaptation.left_out, "connection")
        suspects = first_few([rule or "many sources" for rule, _ in _ranked_suspects(adaptation)])
        yield f"traffic given as normal looks like an attack ({suspects}): left {left_out} out of training"
    attacks = sum(first_pass.attacks for first_pass in adaptation.first_passes)
    if attacks and not any(adaptation.site_examples[name] for name in ATTACKS):
        yield (
            f"nothing was learned from {counted(attacks, 'attack connection')}: "
            "in the columns that the model reads, they look like ordinary ones"
        )
    for name, (total, before, after) in adaptation.recall.items():
        if before - after > _WORRYING_LOSS * total:
            fall = f"from {before / total:.0%} to {after / total:.0%}"
            yield f"recognition of the bundled {name} examples fell {fall}"


def _learned(adaptation: Adaptation) -> Iterator[str]:
    model, first_passes = adaptation.model, adaptation.first_passes
    examples = ", ".join(f"{count:,} {name}" for name, count in adaptation.site_examples.items() if count)
    basis = "alone" if adaptation.plan.from_scratch else "and the bundled ones"
    labelled = sum(first_pass.labelled for first_pass in first_passes)
    unlabelled = sum(first_pass.connections for first_pass in first_passes) - labelled
    yield f"Read {counted(labelled, 'labelled connection')}" + (
        f" and {unlabelled:,} unlabelled." if unlabelled else "."
    )
    machine = f"{model.method} with {len(model.machine.vectors):,} vectors"
    yield f"Trained {machine} on their examples ({examples or 'none'}) {basis}."
    if vouched := sum(first_pass.vouched_false_alarms for first_pass in first_passes):
        yield f"Learned as normal: {counted(vouched, 'flagged connection')} that you vouched for."


def _ranked_suspects(adaptation: Adaptation) -> list[tuple[str, list[Report]]]:
    """The rule that would vouch for each, and its incidents. The noisiest comes first."""
    by_rule = defaultdict(list)
    for first_pass in adaptation.first_passes:
        for incident in first_pass.incidents:
            by_rule[_trust_rule(incident)].append(incident)
    return sorted(by_rule.items(), key=lambda item: -sum(each.connections for each in item[1]))


def _suspects(adaptation: Adaptation) -> Iterator[str]:
    if not (ranked := _ranked_suspects(adaptation)):
        return
    flagged = sum(first_pass.false_alarms for first_pass in adaptation.first_passes)
    yield from ("", "Suspects: given as normal, but they look like attacks and were left out of training")
    for rule, incidents in ranked[:_SUSPECTS_SHOWN]:
        yield from _suspect(adaptation, rule, incidents, flagged)
    if len(ranked) > _SUSPECTS_SHOWN:
        yield f"  ... and {len(ranked) - _SUSPECTS_SHOWN:,} more, which `ids-agent --pcap` reports in full"
    yield "  Vouch for a harmless one with --trust, or a label that names it as normal, and train again."
    yield "  The model sees no addresses, so it then passes the same behaviour from any host."
    yield "  For a real scanner of your own, run the sensor with --suppress instead."


def _suspect(adaptation: Adaptation, rule: str, incidents: list[Report], flagged: int) -> Iterator[str]:
    largest = max(incidents, key=lambda incident: incident.connections)
    connections = sum(incident.connections for incident in incidents)
    classes = " and ".join(sorted({CLASSES[incident.attack] for incident in incidents}))
    share = f", {min(1, connections / max(flagged, 1)):.0%} of all that were flagged"
    subject = (
        f"many sources against {_address(largest)}" if largest.scope == "victim" else rule or "many sources"
    )
    extent = f"{counted(connections, 'connection')} in {counted(len(incidents), 'incident')}"
    yield f"  {subject}: {classes}, {extent}{share}"
    yield f"    {moment(largest.start):%Y-%m-%d %H:%M:%S} UTC: {headline(largest)}"
    reasons = explain(adaptation.default, largest.record[0], largest.attack)
    yield f"    {'; '.join(reason.words for reason in reasons)}"
    if rule:
        yield f"    if harmless: --trust {rule}"


def _trust_rule(incident: Report) -> str:
    """Empty for the incident of attackers too many to follow one by one."""
    if incident.scope not in SUBJECT_COLUMNS:
        return ""
    return _address(incident) if incident.scope == "source" else f"dest_ip={_address(incident)}"


def _address(incident: Report) -> str:
    return address_text(*incident.example[SUBJECT_COLUMNS[incident.scope]].item())


def _held_out(adaptation: Adaptation) -> Iterator[str]:
    if adaptation.held_out is None:
        yield from (
            "",
            "No held-out rates: there is too little traffic to train on one part and test on another.",
        )
        return
    note = "Before is the default model. After is one trained like the saved model, but without this part."
    yield from text_lines(_errors(f"Held-out traffic: {adaptation.held_out_part}", adaptation.held_out, note))


def _errors(title: str, errors: Errors, note: str) -> Section:
    names = ("false alarms", "misses", "suspects' connections flagged")
    rows = [_row(name, change) for name, change in zip(names, errors, strict=True) if change.total]
    return Section(title, ["", "connections", "before", "after"], rows, note)


def _recall(adaptation: Adaptation) -> Section:
    note = (
        "The default model was trained on these, and the new one was not."
        if adaptation.plan.from_scratch
        else "Both models were trained on these, so this shows what adapting cost, not a detection rate."
    )
    rows = [_row(name, change) for name, change in adaptation.recall.items() if change.total]
    return Section(
        "Bundled attack examples given their class", ["", "examples", "before", "after"], rows, note
    )


def _row(name: str, change: Change) -> list[str]:
    total, *counts = change
    return [name, f"{total:,}", *(f"{count:,} ({percent(count / total)})" for count in counts)]
