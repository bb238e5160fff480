"""A whole batch: find what is left to do, have it done, and sum it up."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agent.batch.digests import capture_digest, settings_digest
from agent.batch.job import BatchRun, Job, Outcome
from agent.batch.names import result_names
from agent.batch.results import ALERTS, RECORDS, ResultFolder
from agent.batch.workers import run_here, run_on_cluster
from agent.cli.messages import counted, say, with_progress
from agent.cli.settings import Settings
from agent.errors import EXIT_UNREADABLE, InputError, SettingsError
from agent.outputs.summary import Totals, summary_lines
from agent.policy import load_policy


def run_batch(
    captures: Sequence[Path],
    out: Path,
    settings: Settings,
    *,
    records: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Score each capture into `out`, and return the exit status. All paths are absolute."""
    policy = load_policy(settings)
    folder, suffixes = ResultFolder(out), (ALERTS, RECORDS) if records else (ALERTS,)
    names = result_names(captures, folder.is_taken)
    _keep_results_apart(folder, names, suffixes, settings)
    with _drafts_folder(folder) as drafts:
        batch = BatchRun(settings, settings_digest(settings), folder, drafts, suffixes)
        pending, outcomes = _sort_out(batch, names)
        skipped = len(outcomes)
        if pending:
            running = (
                run_on_cluster(pending, jobs, scheduler) if scheduler else run_here(pending, jobs, policy)
            )
            outcomes += map(_reported, with_progress(running, len(pending), "captures"))
    failed = sum(bool(outcome.errors) for outcome in outcomes)
    say(
        f"{counted(len(names), 'capture')}: {len(pending) - failed:,} scored, "
        f"{skipped:,} skipped as already done, {failed:,} failed"
    )
    if failed < len(names):
        for line in summary_lines(sum((outcome.totals for outcome in outcomes), Totals())):
            say(line)
    return EXIT_UNREADABLE if failed else 0


def _sort_out(batch: BatchRun, names: dict[Path, str]) -> tuple[list[Job], list[Outcome]]:
    """The jobs still to run, and the outcomes of those that an earlier run finished."""
    pending, finished = [], []
    for capture, name in names.items():
        digest = batch.settings_digest + capture_digest(capture)
        if receipt := batch.folder.finished(name, digest, batch.suffixes):
            finished.append(_reported(Outcome(receipt.totals, receipt.warnings)))
        else:
            pending.append(Job(batch, capture, name, digest))
    return pending, finished


def _reported(outcome: Outcome) -> Outcome:
    for warning in outcome.warnings:
        say(f"warning: {warning}")
    for error in outcome.errors:
        say(f"error: {error}")
    return outcome


def _keep_results_apart(
    folder: ResultFolder, names: dict[Path, str], suffixes: tuple[str, ...], settings: Settings
) -> None:
    """Refuse results that would replace an input, or be read as part of a capture."""
    out = Path(os.path.realpath(folder.path))
    written = {
        out,
        *out.parents,
        *(out / f"{name}{suffix}" for name in names.values() for suffix in suffixes),
    }
    for path in (*names, settings.model, settings.costs, settings.labels):
        if isinstance(path, Path) and Path(os.path.realpath(path)) in written:
            raise SettingsError(f"{path}: this input would hold the results too; choose another --out")


@contextmanager
def _drafts_folder(folder: ResultFolder) -> Iterator[Path]:
    """One for the run, so that what a killed worker leaves behind goes with it."""
    drafts = folder.bookkeeping / f"drafts-{secrets.token_hex(4)}"
    try:
        drafts.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{folder.path}: cannot write: {error.strerror}") from None
    try:
        yield drafts
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
