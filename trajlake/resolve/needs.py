"""Finds, in one query, which rules have any rows to work on.

DuckDB takes 5 to 20 ms to plan a rule, even for no rows, and most commits need few of the rules.
A rule that runs in vain only costs time; one that is wrongly skipped gives wrong rows.
"""

from typing import NamedTuple

from duckdb import DuckDBPyConnection

# Conditions on a row of `trajectories`, which the rules use too.

# These harnesses rewrite a session in a newer file format, under a header that gives another id.
MAY_BE_REWRITTEN = """
    format IN ('gemini-cli', 'pi') AND session_id IS NOT NULL AND started_at IS NOT NULL
    AND source_offset = 0  -- the records of a collection are separate samples
"""
MAY_NAME_A_TOPIC = """
    (category IS NULL OR subcategory IS NULL)
    AND (coalesce(template_id, subcategory) IS NOT NULL OR regexp_matches(task_id, '__|/'))
"""
# Harness logs say when they replay history. These are the formats that are read by shape.
_BY_SHAPE = (
    *("openai-chat", "openai-responses", "anthropic", "sharegpt", "ms-swift", "gemini", "chat"),
    "action-observation",
)
MAY_REPEAT = f"format IN {_BY_SHAPE} AND n_steps > 0 AND NOT is_subagent"
IS_TRIAL = "(trial_name IS NOT NULL AND task_id IS NOT NULL)"
IS_VERSIONED = "harness_version NOTNULL AND n_steps > 0 AND NOT is_subagent"


class Needs(NamedTuple):
    copies: bool
    topics: bool
    shared_responses: bool
    declared_replays: bool
    repeats: bool
    parents: bool
    declared_forks: bool
    attempts: bool
    versions: bool


_TESTS = {
    "copies": f"count(*) > count(DISTINCT trajectory_id) OR count_if({MAY_BE_REWRITTEN}) > 1",
    "topics": f"bool_or({MAY_NAME_A_TOPIC})",
    "shared_responses": "count(*) > 1",
    "declared_replays": "bool_or(len(replayed_session_ids) > 0)",
    "repeats": f"count_if({MAY_REPEAT}) > 1",
    "parents": "bool_or(is_subagent OR coalesce(parent_id, parent_session_id) IS NOT NULL)",
    "declared_forks": "count(forked_from_session_id) > 0",
    "attempts": f"bool_or({IS_TRIAL})",
    "versions": f"bool_or({IS_VERSIONED})",
}


def find_needs(connection: DuckDBPyConnection) -> Needs:
    tests = ", ".join(_TESTS[name] for name in Needs._fields)
    [answers] = connection.execute(f"SELECT {tests} FROM trajectories").fetchall()
    return Needs(*map(bool, answers))
