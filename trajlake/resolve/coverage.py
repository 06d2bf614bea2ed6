"""Says how well the task catalog covers a lake."""

from trajlake.lake.snapshot import Snapshot
from trajlake.warehouse.database import lake_errors, new_connection


def catalog_coverage(snapshot: Snapshot) -> tuple[int, list[str]]:
    """How many runs matched a task of the catalog, and advice on those with no category."""
    with new_connection(snapshot) as connection, lake_errors(snapshot):
        [(matched, lacking)] = connection.execute(f"""
            SELECT count(task_match), count(*) FILTER (category IS NULL AND task_label IS NOT NULL)
            FROM ({snapshot.select("links")}) WHERE parent_id IS NULL
        """).fetchall()
    if not lacking:
        return matched, []
    remedy = (
        "no task in the catalog matches them"
        if snapshot.manifest.rows("tasks")
        else "add the release's Tasks.tar.zst to the sources to fill it in"
    )
    return matched, [f"{lacking:,} SkillGym trajectories have no category: {remedy}"]
