"""Works out what spans shards: duplicates, links, replayed history and the catalog match.

It uses ids and hashes, so the order of arrival does not matter. `resolve` takes the whole lake.
`resolve_change` applies the same rules to the rows that a change can touch, with the same result.
"""

from collections.abc import Mapping, Set
from dataclasses import replace

from duckdb import DuckDBPyConnection

from trajlake.lake.layout import PARTITIONED_TABLES
from trajlake.lake.manifest import DataFile, Manifest
from trajlake.lake.snapshot import Snapshot
from trajlake.resolve.connected import find_connected, keys_of
from trajlake.resolve.duplicates import choose_copies
from trajlake.resolve.emptied_columns import choose_versioned_runs
from trajlake.resolve.files import RULES, stage, with_small_merged, without
from trajlake.resolve.links import link_trajectories
from trajlake.resolve.needs import find_needs
from trajlake.resolve.replays import find_replays
from trajlake.resolve.tasks import keep_own_tasks, match_tasks
from trajlake.resolve.warnings import stage_warnings
from trajlake.transforms.schema.columns import RESOLVED_TABLES
from trajlake.warehouse.connections import scratch_connection
from trajlake.warehouse.database import lake_errors

_CATALOG = ("tasks", "templates")
_BY_ROW = [table for table in RESOLVED_TABLES if table != "source_warnings"]


def resolve(snapshot: Snapshot, reader_ages: Mapping[str, int] = {}) -> list[DataFile]:
    """Stage the resolved tables of a lake that has these data files."""
    with scratch_connection(snapshot) as connection, lake_errors(snapshot):
        for table in ("trajectories", "steps"):
            _create_view(connection, table, snapshot.select(table))
        _create_view(connection, "link_keys", keys_of("trajectories", "steps"))
        made = ["link_keys", *_apply_rules(connection, snapshot, reader_ages)]
        files = [file for table in made for file in stage(connection, snapshot.store, table)]
    return files + stage_warnings(snapshot, files)


def resolve_change(
    before: Manifest, snapshot: Snapshot, segments: Set[int], reader_ages: Mapping[str, int]
) -> list[DataFile]:
    """The resolved tables of `snapshot`, which differs from `before` only in these segments."""
    if not _is_resolved(before) or _has_catalog_rows(segments, before, snapshot.manifest):
        return resolve(snapshot, reader_ages)
    store, earlier = snapshot.store, Snapshot(snapshot.store, before)
    with scratch_connection(snapshot) as connection, lake_errors(snapshot):
        connection.execute(
            "CREATE TABLE changed_segments AS "
            "SELECT unnest(from_json(?, '[\"BIGINT\"]')) AS segment",
            [str(list(segments))],
        )
        changed = _files_holding(snapshot, segments)
        trajectories, steps = (
            f"(FROM ({changed.select(table)}) SEMI JOIN changed_segments USING (segment))"
            for table in ("trajectories", "steps")
        )
        connection.execute(f"CREATE TABLE link_keys AS {keys_of(trajectories, steps)}")
        if not find_connected(connection, earlier.select("link_keys")):
            return resolve(snapshot, reader_ages)

        touched = connection.execute("SELECT DISTINCT segment FROM touched").fetchall()
        part = _files_holding(snapshot, {segment for (segment,) in touched})
        for table in ("trajectories", "steps"):
            rows = f"FROM ({part.select(table)}) SEMI JOIN touched USING (row_key)"
            _create_view(connection, table, rows)
        made = ["link_keys", *_apply_rules(connection, part, reader_ages)]

        files = []
        for table in _BY_ROW:
            # A row's keys depend on no other row, so only those of the changed rows are replaced.
            changed_rows = "(FROM touched SEMI JOIN changed_segments USING (segment))"
            replaced = changed_rows if table == "link_keys" else "touched"
            files += without(connection, earlier, table, replaced)
            files += stage(connection, store, table) if table in made else []
    files = with_small_merged(store, files)
    return files + stage_warnings(snapshot, files)


def _apply_rules(
    connection: DuckDBPyConnection, snapshot: Snapshot, reader_ages: Mapping[str, int]
) -> list[str]:
    """Resolves the connection's `trajectories` and `steps`, and names the tables that it made.

    The other resolved tables have no rows.
    """
    needs, made = find_needs(connection), ["links"]
    if needs.copies:
        choose_copies(connection, snapshot.manifest, reader_ages)
        made.append("copies")
    else:
        _create_view(connection, "winners", "FROM trajectories")
    if needs.topics or snapshot.manifest.rows("tasks"):
        for table in _CATALOG:
            _create_view(connection, table, snapshot.select(table))
        match_tasks(connection)
    else:
        keep_own_tasks(connection)
    made += find_replays(connection, snapshot, needs)
    link_trajectories(connection, needs)
    if needs.versions:
        choose_versioned_runs(connection)
        made.append("versioned_runs")
    return made


def _create_view(connection: DuckDBPyConnection, name: str, select: str) -> None:
    connection.execute(f"CREATE VIEW {name} WITH (defer_binding) AS {select}")


def _is_resolved(manifest: Manifest) -> bool:
    """Whether today's rules resolved the generation."""
    files = [file for file in manifest.files if file.table in RESOLVED_TABLES]
    return {file.derive_version for file in files} == {RULES}


def _has_catalog_rows(segments: Set[int], *manifests: Manifest) -> bool:
    files = (file for each in manifests for table in _CATALOG for file in each.files_of(table))
    return any(not segments.isdisjoint(file.segments) for file in files)


def _files_holding(snapshot: Snapshot, segments: Set[int]) -> Snapshot:
    """The lake without the files of trajectories that hold none of these segments."""
    files = [
        file
        for file in snapshot.manifest.files
        if file.table not in PARTITIONED_TABLES or not segments.isdisjoint(file.segments)
    ]
    return Snapshot(snapshot.store, replace(snapshot.manifest, files=files))
