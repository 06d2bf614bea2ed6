"""Of the rows that hold one trajectory, chooses the one that counts."""

from collections.abc import Mapping

import pyarrow as pa
from duckdb import DuckDBPyConnection

from trajlake.lake.manifest import Manifest
from trajlake.resolve.needs import MAY_BE_REWRITTEN

_LABELS = [
    "harness",
    "model",
    "task_id",
    "template_id",
    "task_label",
    "variant",
    "category",
    "subcategory",
    "target_skill",
    "reward",
    "success",
    "harness_error",
]
_LABEL_COUNT = " + ".join(f"({name} IS NOT NULL)::INTEGER" for name in _LABELS)
_BEST_FIRST = f"""
    n_steps DESC, logged_tokens DESC, n_events DESC,
    {_LABEL_COUNT} DESC,
    coalesce(input_tokens, 0) + coalesce(output_tokens, 0) DESC,
    source_path, source_offset, row_key
"""

_REWRITTEN = f"""
    SELECT row_key, first_value(row_key) OVER best_first AS kept_row_key
    FROM trajectories ANTI JOIN same_ids USING (row_key)
    WHERE {MAY_BE_REWRITTEN}
    WINDOW best_first AS (
        PARTITION BY format, session_id, started_at, hash(prompt) ORDER BY {_BEST_FIRST}
    )
    QUALIFY row_key <> kept_row_key
"""

_FROM_ONE_READER = f"""
    SELECT row_key, first_value(row_key) OVER best_first AS kept_row_key
    FROM trajectories
    WINDOW best_first AS (PARTITION BY trajectory_id ORDER BY {_BEST_FIRST})
    QUALIFY row_key <> kept_row_key
"""

# Counts from different readers cannot be compared: the longer reading may be the wrong one. So
# each reader's best copy is judged by its input. The log that goes on further wins, by its last
# time and then by its size. Of equal logs or records, the one from the newest reader wins.
_FROM_SEVERAL_READERS = f"""
    WITH finalists AS (
        SELECT row_key, trajectory_id, ended_at,
            coalesce(reader_age, 0) AS age, coalesce(log_bytes, 0) AS size
        FROM trajectories LEFT JOIN origins USING (segment)
        QUALIFY 1 = row_number() OVER (PARTITION BY trajectory_id, age ORDER BY {_BEST_FIRST})
    ),
    timed AS (
        SELECT *,
            CASE WHEN bool_and(ended_at IS NOT NULL) OVER (PARTITION BY trajectory_id)
                THEN max(ended_at) OVER (PARTITION BY trajectory_id, size)
            END AS log_ended_at
        FROM finalists
    ),
    kept AS (
        SELECT trajectory_id,
            first(row_key ORDER BY log_ended_at DESC, size DESC, age) AS kept_row_key
        FROM timed GROUP BY trajectory_id
    )
    SELECT row_key, kept_row_key
    FROM trajectories JOIN kept USING (trajectory_id)
    WHERE row_key <> kept_row_key
"""


def choose_copies(
    connection: DuckDBPyConnection, manifest: Manifest, reader_ages: Mapping[str, int]
) -> None:
    """Creates `copies`, the rows that do not count, and `winners`, the rest.

    `reader_ages` has the paths of the sources that another release read. Higher is older.
    """
    if reader_ages:
        connection.register("origins", _origins(manifest, reader_ages))
    connection.execute(f"""
        CREATE TABLE same_ids AS {_FROM_SEVERAL_READERS if reader_ages else _FROM_ONE_READER};
        CREATE TABLE rewritten AS {_REWRITTEN};
        CREATE TABLE copies AS
            SELECT copy.row_key, coalesce(best.kept_row_key, copy.kept_row_key) AS kept_row_key
            FROM same_ids AS copy LEFT JOIN rewritten AS best ON best.row_key = copy.kept_row_key
            UNION ALL FROM rewritten;
        CREATE VIEW winners WITH (defer_binding) AS
            FROM trajectories ANTI JOIN copies USING (row_key);
    """)


def _origins(manifest: Manifest, reader_ages: Mapping[str, int]) -> pa.Table:
    rows = [
        {
            "segment": segment.id,
            "reader_age": reader_ages.get(path, 0),
            # Records with one id are equal, so only logs and trials have a size to compare.
            "log_bytes": (segment.end or state.size) if state.kind in ("log", "folder") else 0,
        }
        for path, state in manifest.sources.items()
        for segment in state.segments
    ]
    names = ("segment", "reader_age", "log_bytes")
    return pa.Table.from_pylist(rows, pa.schema([(name, pa.int64()) for name in names]))
