"""Compares the `trajectories` view of two generations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from duckdb import DuckDBPyConnection

from trajlake.lake.manifest import DataFile
from trajlake.lake.snapshot import Snapshot
from trajlake.warehouse.connections import scratch_connection
from trajlake.warehouse.database import lake_errors
from trajlake.warehouse.models import SOURCE_SCHEMA, built_in_models, render, sql_name

# Reading a source again changes these, although the trajectory is the same.
_IGNORED = "ingested_at, source_offset"
_OVERLAYS = ("links", "replay_trajectories")

# A record's id is a hash of the record, so a new grade gives it a new id. Such a pair is found by
# its source and its texts.
_PAIRS = """
    CREATE TABLE pairs AS
    WITH gone AS (FROM old ANTI JOIN new USING (trajectory_id)),
    came AS (FROM new ANTI JOIN old USING (trajectory_id)),
    numbered AS (
        SELECT *, row_number() OVER (
            PARTITION BY is_new, source_path, content_hash, session_id, task_id
            ORDER BY source_offset, trajectory_id
        ) AS nth
        FROM (SELECT *, false AS is_new FROM gone UNION ALL SELECT *, true FROM came)
    )
    SELECT
        min(trajectory_id) FILTER (NOT is_new) AS old_id,
        min(trajectory_id) FILTER (is_new) AS new_id
    FROM numbered GROUP BY source_path, content_hash, session_id, task_id, nth
    UNION ALL
    SELECT trajectory_id, trajectory_id FROM old JOIN new USING (trajectory_id)
    WHERE old.row_hash <> new.row_hash
"""
_CHANGE = (
    "CASE WHEN old_id IS NULL THEN 'added' WHEN new_id IS NULL THEN 'removed' ELSE 'changed' END"
)


def count_changes(before: Snapshot, after: Snapshot) -> dict[str, int]:
    counts = {"added": 0, "changed": 0, "removed": 0}
    # Whatever changes a trajectory also replaces the file that holds its row of `links`.
    kept = {file.path for file in after.manifest.files}
    if all(file.path in kept for file in before.manifest.files_of("links")):
        return counts | {"added": after.manifest.rows("links") - before.manifest.rows("links")}
    with _compared(before, after) as connection:
        found = connection.execute(f"SELECT {_CHANGE}, count(*) FROM pairs GROUP BY 1").fetchall()
    return counts | dict(found)


def removed_ids(before: Snapshot, after: Snapshot) -> list[str]:
    with _compared(before, after) as connection:
        found = connection.execute("SELECT old_id FROM pairs WHERE new_id IS NULL ORDER BY 1")
        return [old_id for (old_id,) in found.fetchall()]


def list_changes(before: Snapshot, after: Snapshot) -> Iterator[tuple[Any, ...]]:
    """Each trajectory's id, its change, and the old and the new values of what changed."""
    with _compared(before, after) as connection:
        names = connection.sql(f"SELECT * EXCLUDE ({_IGNORED}) FROM old_rows").columns
        names.sort(key=lambda name: name.endswith("_id"))  # last, as a table may cut the text

        def values(side: str) -> str:
            entries = ", ".join(
                f"if(o.{c} IS DISTINCT FROM n.{c}, {{k: '{name}', v: to_json({side}.{c})}}, NULL)"
                for name, c in zip(names, map(sql_name, names), strict=True)
            )
            return f"to_json(map_from_entries(list_filter([{entries}], lambda e: e IS NOT NULL)))"

        found = connection.execute(f"""
            SELECT coalesce(new_id, old_id), {_CHANGE}, NULL, NULL FROM pairs
            WHERE old_id IS NULL OR new_id IS NULL
            UNION ALL
            SELECT new_id, 'changed', {values("o")}::VARCHAR, {values("n")}::VARCHAR FROM pairs
            JOIN old_rows AS o ON o.trajectory_id = old_id
            JOIN new_rows AS n ON n.trajectory_id = new_id
            ORDER BY 2, 1
        """)
        while rows := found.fetchmany(1000):
            yield from rows


@contextmanager
def _compared(before: Snapshot, after: Snapshot) -> Iterator[DuckDBPyConnection]:
    """A connection with the table `pairs`. It reads little more than the files that differ."""
    paths = [{file.path for file in each.manifest.files} for each in (before, after)]
    shared = paths[0] & paths[1]

    def own_files(snapshot: Snapshot, table: str) -> list[DataFile]:
        return [file for file in snapshot.manifest.files_of(table) if file.path not in shared]

    def own_rows(table: str, columns: str) -> str:
        selects = (each.select(table, own_files(each, table)) for each in (before, after))
        return " UNION ALL ".join(f"SELECT {columns} FROM ({s}) AS stored" for s in selects)

    with scratch_connection(after) as connection, lake_errors(after):
        connection.execute("SET parquet_metadata_cache = true")
        hashed = " UNION ALL ".join(
            own_rows(table, "row_key, hash(stored) AS row_hash")
            for table in ("trajectories", *_OVERLAYS)
        )
        connection.execute(f"""
            CREATE TABLE touched AS
            SELECT DISTINCT row_key FROM ({hashed}) GROUP BY row_key, row_hash HAVING count(*) = 1
        """)
        # A new log can change a row of an older file, such as a subagent that gets its parent.
        for side, snapshot in (("old", before), ("new", after)):
            files = _touched_files(connection, snapshot)
            connection.execute(f"""
                CREATE VIEW {side}_rows WITH (defer_binding) AS {_touched_rows(snapshot, files)};
                CREATE TABLE {side} AS
                SELECT trajectory_id, source_path, source_offset, content_hash, session_id, task_id,
                    hash(*COLUMNS(* EXCLUDE ({_IGNORED}))) AS row_hash
                FROM {side}_rows
            """)
        connection.execute(_PAIRS)
        yield connection


def _touched_files(connection: DuckDBPyConnection, snapshot: Snapshot) -> list[DataFile]:
    files = snapshot.manifest.files_of("trajectories")
    if not snapshot.manifest.rows("link_keys"):  # format 1 has none
        return files
    found = connection.execute(
        f"SELECT DISTINCT segment FROM ({snapshot.select('link_keys')}) "
        "SEMI JOIN touched USING (row_key)"
    )
    segments = {segment for (segment,) in found.fetchall()}
    return [file for file in files if not segments.isdisjoint(file.segments)]


def _touched_rows(snapshot: Snapshot, trajectories: Sequence[DataFile]) -> str:
    """The SELECT of the `trajectories` view, with its models and tables written out."""
    models = built_in_models()

    def written_out(name: str) -> str:
        rendered = render(models[name].path, models)
        sql = rendered.sql
        for ref in set(rendered.refs):
            sql = sql.replace(models[ref].relation, f"(\n{written_out(ref)}\n)")
        for table in set(rendered.sources):
            select = snapshot.select(table, trajectories if table == "trajectories" else None)
            if table in ("trajectories", *_OVERLAYS):
                select = f"FROM ({select}) SEMI JOIN touched USING (row_key)"
            sql = sql.replace(f"{SOURCE_SCHEMA}.{sql_name(table)}", f"({select})")
        return sql

    return written_out("trajectories")
