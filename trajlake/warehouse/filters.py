"""Applies a user's `--where` condition on the columns of `trajectories`."""

from duckdb import DuckDBPyConnection

from trajlake.errors import TrajlakeError
from trajlake.lake.layout import PARTITIONED_TABLES
from trajlake.warehouse.errors import check_text, sql_errors
from trajlake.warehouse.models import SOURCE_SCHEMA

_KEPT = f"{SOURCE_SCHEMA}.narrowed"


def select_trajectories(connection: DuckDBPyConnection, where: str | None) -> None:
    """Creates the temp table `selected(trajectory_id)`: those that match, or all of them."""
    _store_matches(connection, "TEMP TABLE selected", where)


def narrow(connection: DuckDBPyConnection, where: str | None) -> None:
    """From now on, the views show only the roots that match, with their subagents.

    Rejects and the catalog belong to no trajectory, and stay whole. A second call narrows further.
    """
    if where is None:
        return
    _store_matches(connection, "TEMP TABLE matching", where)
    connection.execute(f"""
        CREATE OR REPLACE TABLE {_KEPT} AS
        SELECT trajectory_id FROM trajectories WHERE root_id IN (FROM temp.matching);
        DROP TABLE temp.matching
    """)
    sources = connection.execute(
        f"SELECT view_name FROM duckdb_views() WHERE schema_name = '{SOURCE_SCHEMA}'"
    ).fetchall()
    for table in PARTITIONED_TABLES:
        if (table,) in sources and (f"all_{table}",) not in sources:
            connection.execute(f"""
                ALTER VIEW {SOURCE_SCHEMA}.{table} RENAME TO all_{table};
                CREATE VIEW {SOURCE_SCHEMA}.{table} AS
                FROM {SOURCE_SCHEMA}.all_{table} SEMI JOIN {_KEPT} USING (trajectory_id)
            """)


def _store_matches(connection: DuckDBPyConnection, table: str, where: str | None) -> None:
    if where is not None and not where.strip():
        # An unset shell variable must not quietly select everything.
        raise TrajlakeError("--where: the condition is empty")
    sql = f"SELECT trajectory_id FROM trajectories WHERE (\n{where or 'true'}\n)"
    check_text(sql, "--where")
    with sql_errors(connection, sql, "--where: "):
        if len(connection.extract_statements(sql)) != 1:
            raise TrajlakeError("--where: expected one condition, not several statements")
        connection.execute(f"CREATE OR REPLACE {table} AS {sql}")
