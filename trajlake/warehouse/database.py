"""DuckDB connections to a lake."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from trajlake.errors import LakeError, cause_of
from trajlake.lake.layout import DATA_TABLES
from trajlake.lake.snapshot import Snapshot
from trajlake.warehouse.models import SOURCE_SCHEMA, in_build_order, load_models


def new_connection(snapshot: Snapshot, database: str = ":memory:") -> duckdb.DuckDBPyConnection:
    """A connection that can read the lake's files, with no view yet."""
    connection = duckdb.connect(database, config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    snapshot.store.attach(connection)
    return connection


def open_warehouse(
    snapshot: Snapshot, views: Iterable[str] | None = None, *, outlive_runs: bool = False
) -> duckdb.DuckDBPyConnection:
    """An in-memory database with these views, or all of them.

    Each commit replaces the small resolved tables. `outlive_runs` copies them into memory, so
    that the connection still answers after a run that only added rows.
    """
    connection = new_connection(snapshot)
    with lake_errors(snapshot):
        _create_views(connection, snapshot, views, outlive_runs)
    return connection


def write_warehouse(snapshot: Snapshot, path: Path) -> None:
    with lake_errors(snapshot), new_connection(snapshot, str(path)) as connection:
        _create_views(connection, snapshot, None, copy_resolved=False)


@contextmanager
def lake_errors(snapshot: Snapshot) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.InvalidInputException) as error:
        raise LakeError(
            f"{snapshot.store.root}: {cause_of(error)}; `trajlake check` lists damaged files"
        ) from error


def _create_views(
    connection: duckdb.DuckDBPyConnection,
    snapshot: Snapshot,
    views: Iterable[str] | None,
    copy_resolved: bool,
) -> None:
    available = load_models()
    models = in_build_order(available, available if views is None else views)
    connection.execute(f"BEGIN; CREATE SCHEMA {SOURCE_SCHEMA}; CREATE SCHEMA staging")
    for table in sorted({table for model in models for table in model.sources}):
        kind = "TABLE" if copy_resolved and table not in DATA_TABLES else "VIEW"
        connection.execute(f"CREATE {kind} {SOURCE_SCHEMA}.{table} AS {snapshot.select(table)}")
    for model in models:
        connection.execute(f'CREATE VIEW {model.schema}."{model.name}" AS {model.sql}')
    connection.execute("COMMIT")
