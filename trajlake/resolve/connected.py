"""Finds the rows that a change can touch.

Each stored trajectory has keys in the table `link_keys`: a hash of every value by which the other
modules of this package match it with another. Rows that share a key are connected, and so are the
rows connected to those. A rule that matches rows by a new value must add that value here.
Too many keys only cost time; too few give wrong rows.
"""

from duckdb import DuckDBPyConnection

from trajlake.resolve.links import TRIAL_GROUP
from trajlake.resolve.needs import IS_TRIAL, MAY_REPEAT
from trajlake.resolve.repeats import FAMILY

# Each is a list of texts, from a row of `trajectories`.
_NAMES = {
    "trajectory": "[trajectory_id]",
    "parent": "[parent_id]",
    "session": "[session_id]",
    "parent session": "[parent_session_id]",
    "fork": "[forked_from_session_id]",
    "replay": "replayed_session_ids",
    "Gemini call": "if(format = 'gemini-cli', spawned_agent_ids, [])",
    "Gemini folder": "if(format = 'gemini-cli' AND is_subagent, [parse_path(source_path)[-2]], [])",
    "attempt": f"[if({IS_TRIAL}, concat_ws(' ', 'trial', {TRIAL_GROUP}), NULL)]",
    "repeated row": f"[if({MAY_REPEAT}, concat_ws(' ', 'family', {FAMILY}), NULL)]",
}

# An id that counts only within its session is already connected by that session.
_RESPONSES = """
    SELECT row_key, segment, response_id FROM {steps}
    WHERE id_scope = 'lake' OR (id_scope IS NOT NULL AND row_key IN (
        SELECT row_key FROM {trajectories} WHERE coalesce(session_id, '') = ''
    ))
"""

# Each round reads all keys, so past this many it is quicker to resolve the whole lake.
_MAX_ROUNDS = 50


def keys_of(trajectories: str, steps: str) -> str:
    """The SELECT of the `link_keys` of the rows in these two relations."""
    names = ", ".join(f"list_distinct({each})" for each in _NAMES.values())
    # The keys are stored, and DuckDB's own hash() may change between its versions.
    return f"""
        SELECT row_key, segment, ('0x' || left(md5(name), 15))::BIGINT AS link_key
        FROM (
            SELECT row_key, segment, unnest(flatten([{names}])) AS name FROM {trajectories}
            UNION ALL {_RESPONSES.format(trajectories=trajectories, steps=steps)}
        )
        WHERE name IS NOT NULL
    """


def find_connected(connection: DuckDBPyConnection, old_keys: str) -> bool:
    """Creates `touched`: the old and new rows of `changed_segments`, and all that are connected.

    The new rows' keys are in `link_keys`. Returns False if the search went on for too long.
    """
    connection.execute(f"""
        CREATE VIEW old_keys WITH (defer_binding) AS {old_keys};
        CREATE TABLE found AS
            FROM link_keys
            UNION ALL BY NAME FROM old_keys SEMI JOIN changed_segments USING (segment);
        CREATE TABLE touched AS SELECT DISTINCT row_key, segment FROM found;
    """)
    for _ in range(_MAX_ROUNDS):
        [(count,)] = connection.execute("""
            CREATE OR REPLACE TABLE reached AS
            SELECT DISTINCT row_key, segment
            FROM old_keys SEMI JOIN found USING (link_key) ANTI JOIN touched USING (row_key)
        """).fetchall()
        if not count:
            return True
        connection.execute("""
            INSERT INTO touched FROM reached;
            CREATE OR REPLACE TABLE found AS FROM old_keys SEMI JOIN reached USING (row_key);
        """)
    return False
