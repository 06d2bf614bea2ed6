"""Turns links by session into links by trajectory id."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from trajlake.resolve.needs import IS_TRIAL, Needs

# Subagents can share their parent's session id, so a parent is the run that says it started
# this agent, by its id or by its prompt (see `adapters/agent_tree.py`), or else the main run.
_PARENTS = """
    SELECT child.trajectory_id, child.parent_id
    FROM runs AS child SEMI JOIN runs AS parent ON parent.trajectory_id = child.parent_id
    UNION ALL
    SELECT child.trajectory_id, parent.trajectory_id
    FROM runs AS child
    JOIN runs AS parent ON parent.session_id = child.parent_session_id
    WHERE child.parent_id IS NULL
        AND parent.row_key <> child.row_key
        AND parent.harness IS NOT DISTINCT FROM child.harness
        AND (
            NOT parent.is_subagent
            OR parent.session_id <> child.session_id
            OR list_contains(parent.spawned_agent_ids, child.agent_id)
            OR list_contains(parent.spawned_agent_ids, child.prompt_key)
        )
    QUALIFY 1 = row_number() OVER (
        PARTITION BY child.row_key
        ORDER BY
            list_contains(parent.spawned_agent_ids, child.agent_id) IS TRUE DESC,
            list_contains(parent.spawned_agent_ids, child.prompt_key) IS TRUE DESC,
            parent.is_subagent,
            parent.format = child.format DESC,
            (child.started_at BETWEEN parent.started_at AND parent.ended_at) IS TRUE DESC,
            parent.n_events DESC,
            parent.trajectory_id
    )
"""

# A Gemini CLI subagent does not name its parent. The parent's call may name the subagent; if none
# does, the subagent's folder is named after the session at the top.
_GEMINI_PARENTS = """
    WITH sessions AS (
        SELECT row_key, session_id, is_subagent, spawned_agent_ids, source_path
        FROM winners WHERE format = 'gemini-cli'
    ),
    calls AS (
        SELECT unnest(spawned_agent_ids) AS session_id, session_id AS caller FROM sessions
    )
    SELECT row_key, coalesce(min(caller), parse_path(any_value(source_path))[-2]) AS session
    FROM sessions LEFT JOIN calls USING (session_id) WHERE is_subagent GROUP BY row_key
"""

# Harbor does not number its trials. Those of one task and setting are numbered as they started.
TRIAL_GROUP = "collection, task_id, harness, model, variant"
_ATTEMPTS = f"""
    SELECT row_key, row_number() OVER (
        PARTITION BY {TRIAL_GROUP} ORDER BY started_at, trial_name, trajectory_id
    ) AS attempt
    FROM winners WHERE {IS_TRIAL}
"""

_DECLARED_FORKS = """
    SELECT fork.row_key, origin.trajectory_id
    FROM runs AS fork
    JOIN runs AS origin ON origin.session_id = fork.forked_from_session_id
    WHERE origin.row_key <> fork.row_key
        AND origin.harness IS NOT DISTINCT FROM fork.harness
        AND (NOT origin.is_subagent OR origin.parent_session_id <> origin.session_id)
        AND origin.forked_from_session_id IS DISTINCT FROM origin.session_id
    QUALIFY 1 = row_number() OVER (
        PARTITION BY fork.row_key
        ORDER BY origin.format = fork.format DESC, origin.n_events DESC, origin.trajectory_id
    )
"""

_RUNS = f"""
    CREATE TABLE runs AS
    SELECT row_key, trajectory_id, session_id, harness, format, is_subagent, agent_id,
        parent_id, spawned_agent_ids, forked_from_session_id, started_at, ended_at, n_events,
        CASE WHEN is_subagent THEN 'prompt:' || md5(prompt) END AS prompt_key,
        coalesce(parent_session_id, gemini.session) AS parent_session_id
    FROM winners LEFT JOIN ({_GEMINI_PARENTS}) AS gemini USING (row_key)
"""

_LINKS = """
    CREATE VIEW links WITH (defer_binding) AS
    SELECT
        task_matches.*,
        attempts.attempt,
        families.parent_id,
        coalesce(families.root_id, winners.trajectory_id) AS root_id,
        coalesce(declared.origin_id, replay_origins.origin_id) AS forked_from_id,
        winners.source_path,
        row_key IN (SELECT row_key FROM continuations WHERE NOT is_repeat) AS may_be_repeat
    FROM winners
    JOIN task_matches USING (row_key)
    LEFT JOIN families USING (trajectory_id)
    LEFT JOIN declared USING (row_key)
    LEFT JOIN attempts USING (row_key)
    LEFT JOIN replay_origins USING (row_key)
"""


def link_trajectories(connection: DuckDBPyConnection, needs: Needs) -> None:
    """Creates `links` from `winners`, `task_matches`, `replay_origins` and `continuations`."""
    connection.execute("""
        CREATE TABLE families (trajectory_id VARCHAR, parent_id VARCHAR, root_id VARCHAR);
        CREATE TABLE declared (row_key BIGINT, origin_id VARCHAR);
        CREATE TABLE attempts (row_key BIGINT, attempt BIGINT);
    """)
    if needs.parents or needs.declared_forks:
        connection.execute(_RUNS)
    if needs.parents:
        connection.register("found_families", _families(connection))
        connection.execute("INSERT INTO families FROM found_families")
    if needs.declared_forks:
        connection.execute(f"INSERT INTO declared {_DECLARED_FORKS}")
    if needs.attempts:
        connection.execute(f"INSERT INTO attempts {_ATTEMPTS}")
    connection.execute(_LINKS)


def _families(connection: DuckDBPyConnection) -> pa.Table:
    parent_of: dict[str, str] = {}
    for child, parent in sorted(connection.execute(_PARENTS).fetchall()):
        if _root(parent, parent_of) != child:  # damaged logs can name each other
            parent_of[child] = parent
    columns = {
        "trajectory_id": list(parent_of),
        "parent_id": list(parent_of.values()),
        "root_id": [_root(child, parent_of) for child in parent_of],
    }
    schema = pa.schema([(name, pa.string()) for name in columns])
    return pa.table(columns, schema)


def _root(trajectory_id: str, parent_of: dict[str, str]) -> str:
    while trajectory_id in parent_of:
        trajectory_id = parent_of[trajectory_id]
    return trajectory_id
