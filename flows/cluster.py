"""Runs tasks on an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.task_runners import TaskRunner

from trajlake.errors import missing_extra


@contextmanager
def dask_runner(address: str) -> Iterator[TaskRunner[Any]]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise missing_extra("dask", "--dask") from None
    with DaskTaskRunner(address=address) as runner:
        yield runner
