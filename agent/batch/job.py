"""Scoring one capture. This is what a worker runs."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.batch.digests import settings_digest
from agent.batch.results import ALERTS, RECORDS, Receipt, ResultFolder
from agent.cli.memory import memory_complaint
from agent.cli.settings import Settings
from agent.errors import SettingsError
from agent.outputs import open_outputs
from agent.outputs.summary import Totals
from agent.pipeline import Pipeline
from agent.policy import Policy, load_policy
from featurize.capture import CaptureReader


@dataclass(frozen=True)
class BatchRun:
    """What all jobs of a run share. Every path is absolute, since a worker has its own working folder."""

    settings: Settings
    settings_digest: str
    folder: ResultFolder
    drafts: Path
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    batch: BatchRun
    capture: Path
    name: str
    digest: str


@dataclass(frozen=True)
class Outcome:
    totals: Totals = field(default_factory=Totals)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def run_job(job: Job) -> Outcome:
    """Never raises, since joblib would then abandon every other capture."""
    try:
        # A folder of its own, as a cluster may run a job again while the first attempt is still alive.
        with TemporaryDirectory(dir=job.batch.drafts) as drafts:
            return _score(job, {suffix: Path(drafts, f"draft{suffix}") for suffix in job.batch.suffixes})
    except Exception as error:
        return failure(job, error)


def failure(job: Job, error: BaseException) -> Outcome:
    cause = memory_complaint(error) or str(error) or type(error).__name__
    return Outcome(errors=[f"{job.capture}: not scored: {cause}"])


def _score(job: Job, drafts: dict[str, Path]) -> Outcome:
    settings = job.batch.settings
    policy = _policy(settings, job.batch.settings_digest)
    reader = CaptureReader([job.capture])
    with open_outputs(replace(settings, alerts=drafts[ALERTS], records=drafts.get(RECORDS))) as outputs:
        pipeline = Pipeline(
            policy, outputs, max_connections=settings.max_connections, capture_files=reader.file_names
        )
        pipeline.run(reader)
    totals, warnings = pipeline.totals(), reader.warnings
    if not reader.errors:
        if not totals.connections.total():
            cause = "every packet was skipped" if totals.packets else "it is empty"
            warnings.append(f"{job.capture}: no connections: {cause}")
        sizes = {suffix: draft.stat().st_size for suffix, draft in drafts.items()}
        receipt = Receipt(str(job.capture), job.digest, sizes, totals, warnings)
        job.batch.folder.publish(job.name, drafts, receipt)
    elif totals.packets:  # with none, an empty alerts file would pass for a clean capture
        job.batch.folder.publish(job.name, drafts, None)
    return Outcome(totals, warnings, reader.errors)


@lru_cache(maxsize=1)
def _policy(settings: Settings, expected_digest: str) -> Policy:
    policy = load_policy(settings)
    if settings_digest(settings) != expected_digest:
        raise SettingsError("this worker's version, model, costs or labels differ from those at the start")
    return policy
