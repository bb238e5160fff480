"""An adaptation in words: who looked like an attacker, what was learned, and what it changed."""

from collections import defaultdict
from collections.abc import Iterator

from agent.alerting.incidents.reports import Report
from agent.alerting.networks import address_text
from agent.alerting.wording import headline
from agent.cli.messages import counted, printable
from agent.training.adaptation import Adaptation
from agent.training.comparison import Change, Errors, Recall
from agent.training.suspects import subject_column
from models.classes import CLASSES
from models.evaluation.report.sections import Section, percent, text_lines
from models.explain import explain
from models.tables.reader import first_few
from models.tables.times import moment

_SUSPECTS_SHOWN = 20
_GROUPS_SHOWN = 5
_WORRYING_LOSS = 0.05  # of a class's bundled examples
_WORRYING_ERRORS = 0.2


def report_lines(adaptation: Adaptation) -> Iterator[str]:
    yield from map(printable, _learned(adaptation))
    yield from map(printable, _suspects(adaptation))
    yield from _held_out(adaptation)
    note = "After is the saved model. It learned from this traffic, so expect more errors on other days."
    yield from text_lines(_errors("All of the traffic", adaptation.fitted, note))
    for section in _recalls(adaptation):
        yield from text_lines(section)


def warnings(adaptation: Adaptation) -> Iterator[str]:
    if adaptation.left_out:
        left_out = counted(adaptation.left_out, "connection")
        suspects = first_few([rule or "many sources" for rule, _ in _ranked_suspects(adaptation)])
        yield f"traffic given as normal looks like an attack ({suspects}): left {left_out} out of training"
    if (misses := adaptation.fitted.misses).after > _WORRYING_ERRORS * misses.total:
        yield (
            f"{misses.after:,} of {counted(misses.total, 'attack connection')} still pass: "
            "in the columns that the model reads, they look like ordinary ones"
        )
    if weakened := adaptation.recall.weakened:
        yield f"the new model misses much more of these bundled attacks: {first_few(list(weakened))}"
    for name, (total, before, after) in adaptation.recall.by_class.items():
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
    if adaptation.is_unchanged:
        yield "The default model already gets them right, apart from any suspects, so it is saved as it is."
        return
    machine = f"{model.method} with {len(model.machine.vectors):,} vectors"
    yield f"Trained {machine} on their examples ({examples or 'none'}) {basis}."
    added = dict.fromkeys(each.column for each in model.inputs[len(adaptation.default.inputs) :])
    if added and not adaptation.plan.from_scratch:
        yield f"It tells them from the traffic that they resemble by {', '.join(added)}."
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
    subject = rule.replace("dest_ip=", "many sources against ") or "many sources"
    extent = f"{counted(connections, 'connection')} in {counted(len(incidents), 'incident')}"
    yield f"  {subject}: {classes}, {extent}{share}"
    yield f"    {moment(largest.start):%Y-%m-%d %H:%M:%S} UTC: {headline(largest)}"
    reasons = explain(adaptation.default, largest.record[0], largest.attack)
    yield f"    {'; '.join(reason.words for reason in reasons)}"
    if rule:
        yield f"    if harmless: --trust {rule}"


def _trust_rule(incident: Report) -> str:
    """Empty for the incident of attackers too many to follow one by one."""
    if column := subject_column(incident):
        address = address_text(*incident.example[column].item())
        return address if column == "src_ip" else f"dest_ip={address}"
    return f"dest_ip={incident.network}" if incident.scope == "victim" and incident.network else ""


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


def _recalls(adaptation: Adaptation) -> Iterator[Section]:
    if adaptation.is_unchanged:
        return
    note = (
        "The default model was trained on these, and the new one was not."
        if adaptation.plan.from_scratch
        else "The saved model was made to keep these, so expect it to lose more of other attacks."
    )
    yield _recall("Bundled attack examples flagged", adaptation.recall, note)
    if adaptation.held_out_recall:
        note = "After is adapted without the example's group, which only the default model under it has seen."
        yield _recall("Held-out attack examples flagged", adaptation.held_out_recall, note)


def _recall(title: str, recall: Recall, note: str) -> Section:
    worst = [(f"group {name}", change) for name, change in recall.weakened.items()][:_GROUPS_SHOWN]
    rows = [_row(name, change) for name, change in (*recall.by_class.items(), *worst) if change.total]
    return Section(title, ["", "examples", "before", "after"], rows, note)


def _row(name: str, change: Change) -> list[str]:
    total, *counts = change
    return [name, f"{total:,}", *(f"{count:,} ({percent(count / total)})" for count in counts)]
