"""One or two trajectories, with their subagents, as a page to read."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from trajlake.errors import UsageError
from trajlake.html.charts import KINDS, Chart, ask, on_one_scale
from trajlake.html.links import Link
from trajlake.html.page import write_page
from trajlake.html.timeline import Block, Item, arrange, link_subagents
from trajlake.lake.snapshot import sql_string

LONGEST_TEXT = 100_000  # characters of one event
PAGE_BUDGET = 20_000_000  # characters of all events; past it the longest texts are cut further
_SHORTEST_CUT = 200
_LONGEST_RECORD = 2_000  # of an `other` event, which is the harness's bookkeeping

FACTS = {
    "harness": "Harness",
    "model": "Model",
    "collection": "Collection",
    "task_id": "Task",
    "variant": "Variant",
    "category": "Category",
    "subcategory": "Subcategory",
    "target_skill": "Target skill",
    "skills_invoked": "Skills invoked",
    "reward": "Reward",
    "harness_error": "Harness error",
    "started_at": "Started",
    "duration": "Duration",
    "input_tokens": "Input tokens, reported",
    "output_tokens": "Output tokens, reported",
    "cost_usd": "Cost in USD, reported",
}
FIGURES = {
    "n_turns": "Turns",
    "n_steps": "Steps",
    "n_tool_calls": "Tool calls",
    "n_tool_errors": "Results marked as errors",
    "logged_tokens": "Logged tokens",
}

_FAMILY = """
    WITH RECURSIVE family AS (
        SELECT unnest($1) AS trajectory_id
        UNION
        SELECT child.trajectory_id
        FROM trajectories AS child JOIN family ON child.parent_id = family.trajectory_id
    )
    SELECT trajectory_id, parent_id, forked_from_id, success, left(prompt, $2) AS prompt, {columns}
    FROM (SELECT *, epoch_ms(ended_at) - epoch_ms(started_at) AS duration_ms FROM trajectories)
    SEMI JOIN family USING (trajectory_id)
    ORDER BY started_at, trajectory_id
"""
_BODY = "if(kind = 'other', extra, text)"
_MOST = f"if(kind = 'other', least($2, {_LONGEST_RECORD}), $2)"
# Texts are cut in the query, so a huge one never reaches Python. The columns are Item's fields.
_EVENTS = f"""
    SELECT trajectory_id, seq, step, turn, kind,
        if(length(body) > most, left(body, most - most // 4), body),
        if(length(body) > most, right(body, most // 4), NULL),
        coalesce(length(body), 0), tokens, left(tool_name, 200), call_seq, is_error, exit_code,
        duration_ms, skills, is_copied,
        if(kind = 'other', left(try(extra ->> 'type'), 80), NULL),
        try(json_array_length(extra, '$.media'))
    FROM (SELECT *, {_BODY} AS body, {_MOST} AS most FROM events)
    WHERE list_contains($1, trajectory_id)
    ORDER BY trajectory_id, seq
"""


@dataclass(slots=True)
class Transcript:
    """A trajectory as the page shows it."""

    anchor: str
    row: dict[str, Any]
    blocks: list[Block]
    steps: dict[int, dict[str, Any]]
    failures: list[Item]
    chart: Chart | None = None
    subagents: list["Transcript"] = field(default_factory=list)  # of any depth, parents first


def write_transcript(connection: DuckDBPyConnection, ids: list[str], path: Path) -> None:
    """Write the trajectory with this full id, or two of them side by side."""
    write_page(path, "transcript", **transcript_context(connection, ids))


def transcript_context(connection: DuckDBPyConnection, ids: list[str]) -> dict[str, Any]:
    if len(ids) not in (1, 2):
        raise UsageError(f"a transcript shows one or two trajectories, not {len(ids)}")
    rows = _family(connection, ids)
    if missing := [trajectory_id for trajectory_id in ids if trajectory_id not in rows]:
        raise UsageError(f"no trajectory has the id {missing[0]}")
    events, steps = _events(connection, list(rows)), _steps(connection, list(rows))
    children: dict[str, list[str]] = defaultdict(list)
    for trajectory_id, row in rows.items():
        children[row["parent_id"]].append(trajectory_id)
    blocks = {}
    for trajectory_id in rows:
        prompts = {child: rows[child]["prompt"] for child in children[trajectory_id]}
        link_subagents(events[trajectory_id], prompts)
        blocks[trajectory_id] = arrange(events[trajectory_id])

    def reading(side: str, trajectory_id: str) -> Transcript:
        own = [block for block in blocks[trajectory_id] if not block.is_copied]
        return Transcript(
            anchor=f"{side}-{trajectory_id}",
            row=rows[trajectory_id],
            blocks=blocks[trajectory_id],
            steps=steps[trajectory_id],
            failures=[item for block in own for item in block.items if item.has_failed],
        )

    sides = {}
    for side, trajectory_id in zip("ab", ids, strict=False):
        sides[side] = top = reading(side, trajectory_id)
        top.chart = _tokens_by_step(connection, top) if top.steps else None
        top.subagents = [reading(side, below) for below in _descendants(trajectory_id, children)]
    charted = [side for side in sides.values() if side.chart]
    charts = on_one_scale([side.chart for side in charted if side.chart])
    for top, chart in zip(charted, charts, strict=True):
        top.chart = chart
    return {"sides": sides, "facts": FACTS, "figures": FIGURES}


def _descendants(trajectory_id: str, children: dict[str, list[str]]) -> list[str]:
    found = [trajectory_id]
    for parent in found:
        found += [child for child in children[parent] if child != trajectory_id]
    return found[1:]


def _records(connection: DuckDBPyConnection, sql: str, *values: object) -> list[dict[str, Any]]:
    result = connection.execute(sql, values)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _family(connection: DuckDBPyConnection, ids: list[str]) -> dict[str, dict[str, Any]]:
    columns = ", ".join([*FACTS, *FIGURES])
    columns = columns.replace("duration", "to_milliseconds(duration_ms) AS duration")
    rows = _records(connection, _FAMILY.format(columns=columns), ids, LONGEST_TEXT)
    return {row["trajectory_id"]: row for row in rows}


def _events(connection: DuckDBPyConnection, ids: list[str]) -> dict[str, list[Item]]:
    query = f"""
        SELECT least(coalesce(length({_BODY}), 0), {_MOST})
        FROM events WHERE list_contains($1, trajectory_id)
    """
    lengths = [length for (length,) in connection.execute(query, [ids, LONGEST_TEXT]).fetchall()]
    most = LONGEST_TEXT
    while most // 2 >= _SHORTEST_CUT and sum(min(n, most) for n in lengths) > PAGE_BUDGET:
        most //= 2
    events = defaultdict(list)
    for trajectory_id, *fields in connection.execute(_EVENTS, [ids, most]).fetchall():
        events[trajectory_id].append(Item(*fields))
    return events


def _steps(connection: DuckDBPyConnection, ids: list[str]) -> dict[str, dict[int, dict[str, Any]]]:
    query = """
        SELECT trajectory_id, step, step_model, logged_tokens, input_tokens, output_tokens
        FROM steps WHERE list_contains($1, trajectory_id)
    """
    steps: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for row in _records(connection, query, ids):
        steps[row["trajectory_id"]][row["step"]] = row
    return steps


def _tokens_by_step(connection: DuckDBPyConnection, reading: Transcript) -> Chart:
    trajectory_id = sql_string(reading.row["trajectory_id"])
    sums = ",\n".join(f"    sum(if(kind = '{kind}', tokens, 0)) AS {kind}" for kind in KINDS)
    sql = (
        f"SELECT step,\n{sums}\nFROM events\n"
        f"WHERE trajectory_id = {trajectory_id}\n    AND step IS NOT NULL AND NOT is_copied\n"
        "GROUP BY step ORDER BY step"
    )
    return Chart(
        "Tokens by step",
        "columns",
        ask(connection, sql),
        ("step",),
        KINDS,
        note="Logged tokens of each response and its tool results. Click a bar to go to its step.",
        link=lambda row, series: None if series else Link(f"#{reading.anchor}-step-{row['step']}"),
        axis="step",
    )
