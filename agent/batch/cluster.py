"""Running jobs on a Dask cluster."""

import logging
import queue
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from distributed import Client, Future
from distributed.comm import get_address_host_port

from agent.batch.job import Job, Outcome, failure, run_job
from agent.cli.messages import say
from agent.errors import InputError, SettingsError

WORKER_WAIT_SECONDS = 60
_CONNECT_SECONDS = 10
_POLL_SECONDS = 1


def cluster_outcomes(jobs: Sequence[Job], most_at_once: int | None, address: str) -> Iterator[Outcome]:
    """In the order in which the jobs end."""
    with _connect(address) as client:
        waiting = iter(jobs)
        running: dict[Future, Job] = {}
        ended: queue.Queue[Future] = queue.Queue()
        for _ in jobs:
            for job in islice(waiting, (most_at_once or len(jobs)) - len(running)):
                future = client.submit(run_job, job, pure=False)
                running[future] = job
                future.add_done_callback(ended.put)
            future = _next_ended(ended, client, address)
            job = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # Dask's own, such as for a job that keeps killing workers
                if future.cancelled() or client.status != "running":
                    raise _lost(address) from None
                outcome = failure(job, error)
            yield outcome


def _connect(address: str) -> Client:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a line of ours reports each failure
    try:
        get_address_host_port(address)  # a client given a malformed address cannot be closed cleanly
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise SettingsError(f"--scheduler {address}: {error}") from None
    except OSError as error:
        raise InputError(f"{address}: cannot reach the Dask scheduler: {error}") from None


def _next_ended(ended: queue.Queue[Future], client: Client, address: str) -> Future:
    """Waits for as long as the cluster has workers, since a capture may take hours."""
    deadline = None
    while True:
        try:
            return ended.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            pass
        if _has_workers(client, address):
            deadline = None
        elif deadline is None:
            say(f"{address} has no workers; waiting up to {WORKER_WAIT_SECONDS} s for one")
            deadline = time.monotonic() + WORKER_WAIT_SECONDS
        elif time.monotonic() > deadline:
            raise InputError(f"{address}: no worker joined within {WORKER_WAIT_SECONDS} s")


def _has_workers(client: Client, address: str) -> bool:
    if client.status != "running":
        raise _lost(address)
    try:
        return bool(client.nthreads())
    except OSError:
        raise _lost(address) from None


def _lost(address: str) -> InputError:
    return InputError(f"{address}: lost the Dask scheduler; run again to continue")
