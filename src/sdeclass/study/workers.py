"""Computing cells on local cores or on a Dask cluster, each delivered as soon as it is done."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from functools import partial

from joblib import Parallel, delayed

from sdeclass.errors import InputError, note
from sdeclass.extras import require_extra
from sdeclass.study.cell import Cell, Job, Record, attempt, failure

Outcomes = Iterator[tuple[Cell, Record | str]]

_CONNECT_SECONDS = 10


def run_locally(jobs: list[Job], n_jobs: int) -> Outcomes:
    """Run jobs through joblib. A cell that takes its process down fails alone."""
    pending = {job.cell: job for job in jobs}
    alone = False
    while pending:
        chosen = list(pending.values())[: 1 if alone else None]
        pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        try:
            for cell, outcome in pool(map(delayed(attempt), chosen)):
                del pending[cell]
                yield cell, outcome
            alone = False
        except BrokenExecutor as error:
            # Any running cell may be to blame, so the oldest is tried by itself.
            if alone:
                yield pending.pop(chosen[0].cell).cell, failure(error)
            alone = not alone


def run_on_cluster(jobs: list[Job], scheduler: str) -> Outcomes:
    """Run jobs on Dask workers, which need no access to the folder. Dask redoes a lost worker's."""
    require_extra("cluster")
    from distributed import Client, as_completed

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            note(f"Waiting for workers. Start them with: dask worker {scheduler} --nthreads 1")
        cells = {client.submit(partial(attempt, job), pure=False): job.cell for job in jobs}
        for future in as_completed(cells, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = cells[future], failure(error)
            future.release()
            yield outcome
