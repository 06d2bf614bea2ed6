"""Says how well the task catalog covers a lake."""

from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from trajlake.display import counted
from trajlake.lake.snapshot import Snapshot
from trajlake.transforms.model import Doubt
from trajlake.warehouse.connections import scratch_connection
from trajlake.warehouse.database import lake_errors


def count_matched_runs(snapshot: Snapshot) -> int:
    """How many runs matched a task of the catalog."""
    if not snapshot.manifest.rows("tasks"):
        return 0
    with scratch_connection(snapshot) as connection, lake_errors(snapshot):
        [(matched,)] = connection.execute(
            f"SELECT count(task_match) FROM ({snapshot.select('links')}) WHERE parent_id IS NULL"
        ).fetchall()
    return int(matched)


def check_categories(connection: DuckDBPyConnection) -> Iterator[Doubt]:
    [(lacking, tasks)] = connection.execute("""
        SELECT count(*), (SELECT count(*) FROM tasks)
        FROM links WHERE parent_id IS NULL AND category IS NULL AND task_label IS NOT NULL
    """).fetchall()
    if lacking:
        cause = "no task in the catalog matches them" if tasks else "the lake has no task catalog"
        yield Doubt("no_category", f"no category for {counted(lacking, 'SkillGym run')}: {cause}")
