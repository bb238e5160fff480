"""Running jobs in parallel."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from importlib.util import find_spec

from joblib import Parallel, cpu_count, delayed

from agent.batch.job import Job, Outcome, run_job
from agent.cli.warm_up import warm_up
from agent.errors import InputError, SettingsError
from agent.policy import Policy


def run_here(jobs: Sequence[Job], processes: int | None, policy: Policy) -> Iterator[Outcome]:
    warm_up(policy)  # compiles once, for all workers to load
    # Captures differ too much in size for joblib's grouping of quick jobs to pay.
    parallel = Parallel(
        min(processes or cpu_count(), len(jobs)), return_as="generator_unordered", batch_size=1
    )
    try:
        yield from parallel(delayed(run_job)(job) for job in jobs)
    except BrokenExecutor:
        raise InputError(
            "a worker was killed, perhaps for lack of memory; run again with fewer --jobs"
        ) from None


def run_on_cluster(jobs: Sequence[Job], most_at_once: int | None, address: str) -> Iterator[Outcome]:
    if find_spec("distributed") is None:
        raise SettingsError("--scheduler needs Dask: install ids-agent[dask]")
    from agent.batch.cluster import cluster_outcomes

    return cluster_outcomes(jobs, most_at_once, address)
