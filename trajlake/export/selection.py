"""Decides, in SQL, which trajectories an export takes."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from trajlake.errors import TrajlakeError
from trajlake.export.options import ExportOptions
from trajlake.export.splits import assign_splits
from trajlake.warehouse.filters import select_trajectories

# Every trajectory of the lake, without its long texts. A subagent works on its root's task.
_RUNS = r"""
    CREATE TEMP TABLE export_runs AS
    WITH own AS (
        SELECT
            row_key, trajectory_id, root_id, parent_id, forked_from_id, session_id,
            parent_session_id, forked_from_session_id, is_subagent, collection, harness, model,
            task_id, template_id, target_skill, category, variant, reward, success, content_hash,
            n_steps, n_tool_calls, logged_tokens, source_path,
            {prompt_hash} AS prompt_hash
        FROM staging.stg_trajectories
    )
    SELECT
        own.*,
        coalesce('task ' || root.task_id, 'prompt ' || root.prompt_hash, own.root_id) AS task,
        coalesce(root.reward, root.success::DOUBLE) AS score
    FROM own LEFT JOIN own AS root ON root.trajectory_id = own.root_id
"""
_PROMPT_HASH = r"md5(nullif(trim(regexp_replace(prompt, '\s+', ' ', 'g')), ''))"

# Ordering by root keeps the subagents of the copy that stays.
_DUPLICATES = """
    SELECT trajectory_id FROM kept WHERE content_hash IS NOT NULL
    QUALIFY 1 < row_number() OVER (
        PARTITION BY content_hash
        ORDER BY is_subagent, score IS NULL, task_id IS NULL, root_id, trajectory_id
    )
"""
_BEYOND_THE_LIMIT = """
    SELECT trajectory_id FROM kept
    QUALIFY $limit < dense_rank() OVER (
        PARTITION BY task
        ORDER BY
            root_id NOT IN (SELECT trajectory_id FROM kept),
            score DESC NULLS LAST, md5($seed || root_id)
    )
"""


def select(connection: DuckDBPyConnection, options: ExportOptions) -> list[str]:
    """Creates `export_chosen` and `export_left_out`, and returns warnings."""
    select_trajectories(connection, options.where)
    needs_tasks = options.test_size or options.max_per_task or options.kind == "preferences"
    connection.execute(_RUNS.format(prompt_hash=_PROMPT_HASH if needs_tasks else "NULL::VARCHAR"))
    connection.execute("""
        CREATE TEMP TABLE export_left_out (trajectory_id VARCHAR, reason VARCHAR);
        CREATE TEMP VIEW kept AS
        SELECT * FROM export_runs
        SEMI JOIN selected USING (trajectory_id)
        ANTI JOIN export_left_out USING (trajectory_id)
    """)
    if not count(connection, "export_runs"):
        raise TrajlakeError("nothing to export: the lake holds no trajectory")
    if not count(connection, "selected"):
        raise TrajlakeError(f"nothing to export: no trajectory matches --where {options.where!r}")

    def leave_out(reason: str, query: str, **values: object) -> None:
        insert = f"INSERT INTO export_left_out SELECT trajectory_id, $reason FROM ({query})"
        connection.execute(insert, {"reason": reason, **values})

    if options.max_tokens is not None:
        query = "FROM kept WHERE logged_tokens > $limit"
        leave_out("longer than --max-tokens", query, limit=options.max_tokens)
    if options.kind == "preferences":
        leave_out("a subagent, which has no outcome of its own", "FROM kept WHERE is_subagent")
        leave_out("neither reward nor success is known", "FROM kept WHERE score IS NULL")
    if options.dedupe:
        leave_out("the same content as another trajectory", _DUPLICATES)
    if options.max_per_task is not None and options.kind != "preferences":
        limit, seed = options.max_per_task, str(options.seed)
        leave_out("beyond --max-per-task", _BEYOND_THE_LIMIT, limit=limit, seed=seed)
    if not count(connection, "kept"):
        raise nothing_left(connection)
    if options.test_size is not None:
        return assign_splits(connection, options.test_size, options.seed, options.split_by)
    connection.execute("CREATE TEMP TABLE export_chosen AS SELECT *, 'train' AS split FROM kept")
    return []


def left_out_counts(connection: DuckDBPyConnection) -> dict[str, int]:
    query = "SELECT reason, count(*) FROM export_left_out GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(connection.execute(query).fetchall())


def nothing_left(connection: DuckDBPyConnection) -> TrajlakeError:
    reasons = "; ".join(f"{why} ({n:,})" for why, n in left_out_counts(connection).items())
    return TrajlakeError(f"nothing to export: every trajectory was left out: {reasons}")


def count(connection: DuckDBPyConnection, table: str) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0])


class Appender:
    """Adds rows to a table, many at a time."""

    def __init__(self, connection: DuckDBPyConnection, table: str) -> None:
        self._connection, self._table = connection, table
        self._held: list[dict[str, object]] = []

    def add(self, **row: object) -> None:
        self._held.append(row)
        if len(self._held) >= 10_000:
            self.flush()

    def flush(self) -> None:
        if self._held:
            rows, self._held = pa.Table.from_pylist(self._held), []
            self._connection.from_arrow(rows).insert_into(self._table)
