"""Trajectories as the rows of the `trajectories`, `events` and `steps` tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeAlias

import xxhash

from trajlake.transforms.jsonio import dumps, key64, valid_text
from trajlake.transforms.model import USAGE_FIELDS, Event, Step, Trajectory, Usage
from trajlake.transforms.tokens import TokenCounter
from trajlake.transforms.tools import tool_family
from trajlake.transforms.turns import number_turns
from trajlake.transforms.values import as_text, harness_slug, model_slug

Columns: TypeAlias = dict[str, list[Any]]
Partition: TypeAlias = tuple[str | None, str | None]

_BYTES_AN_EVENT = 400  # what its other columns take in memory
_COPIED_AS_THEY_ARE = [
    "trajectory_id",
    "session_id",
    "is_subagent",
    "collection",
    "format",
    "harness_version",
    "task_id",
    "template_id",
    "task_label",
    "variant",
    "category",
    "subcategory",
    "target_skill",
    "reward",
    "harness_error",
    "source_path",
    "source_offset",
    "agent_id",
    "parent_session_id",
    "spawned_agent_ids",
    "forked_from_session_id",
    "replayed_session_ids",
]
_EVENT_FIELDS = [
    "message_index",
    "role",
    "kind",
    "text",
    "tool_name",
    "tool_call_id",
    "is_error",
    "exit_code",
    "duration_ms",
    "skills",
    "is_copied",
    "timestamp",
]


def logged_model(trajectory: Trajectory) -> str | None:
    """The name, as logged, of the model with most steps; the first of equals."""
    names = Counter(step.model for step in trajectory.steps if not step.is_copied)
    steps_by_slug: Counter[str] = Counter()
    for name, steps in names.items():
        if slug := model_slug(name):
            steps_by_slug[slug] += steps
    for slug, _ in steps_by_slug.most_common(1):
        return next(name for name in names if model_slug(name) == slug)
    return trajectory.model


def partition_of(trajectory: Trajectory) -> Partition:
    model = trajectory.model_override or logged_model(trajectory)
    return harness_slug(trajectory.harness), model_slug(model)


class Rows:
    """Collects whole trajectories, a list for each column."""

    def __init__(self, count_tokens: TokenCounter, ingested_at: datetime) -> None:
        self._count_tokens, self._ingested_at = count_tokens, ingested_at
        self.tables: dict[str, Columns] = {
            table: defaultdict(list) for table in ("trajectories", "events", "steps")
        }

    def add(self, trajectory: Trajectory, segment: int, ordinal: int) -> int:
        """Returns about how many bytes that added."""
        events = trajectory.events
        keys = {
            "trajectory_id": trajectory.trajectory_id,
            "row_key": key64(segment, ordinal),
            "segment": segment,
        }
        hashes = [_text_hash(event) for event in events]
        texts = [event.text or "" for event in events]
        tokens = self._count_tokens(texts)
        steps = [step for step in trajectory.steps if not step.is_copied]
        number_of: dict[Step | None, int] = {step: n for n, step in enumerate(steps, 1)}
        numbers = [None if event.is_copied else number_of.get(event.step) for event in events]
        turns = number_turns(
            (event.kind, event.message_index, number is not None, event.is_copied)
            for event, number in zip(events, numbers, strict=True)
        )
        extras = [dumps(event.extra) if event.extra else None for event in events]
        seq_of: dict[Event | None, int] = {event: seq for seq, event in enumerate(events)}
        event_columns: Columns = {
            "seq": list(range(len(events))),
            "turn": turns,
            "step": numbers,
            "tokens": tokens,
            "tool_family": [
                tool_family(event.tool_name) if event.kind.startswith("tool") else None
                for event in events
            ],
            "call_seq": [seq_of.get(event.call) for event in events],
            "extra": extras,
            "text_hash": hashes,
        }
        for name in _EVENT_FIELDS:
            event_columns[name] = [getattr(event, name) for event in events]
        step_columns = _step_columns(steps, events, numbers, turns, tokens)
        row = _trajectory_row(trajectory, steps, tokens, hashes)
        row["n_turns"] = max(filter(None, [*turns, *step_columns["turn"]]), default=0)
        row["ingested_at"] = self._ingested_at

        self._extend("events", event_columns, keys, len(events))
        self._extend("steps", step_columns, keys, len(steps))
        self._extend("trajectories", {name: [value] for name, value in row.items()}, keys, 1)
        strings = [*texts, *extras, *row.values()]
        return sum(len(s) for s in strings if type(s) is str) + _BYTES_AN_EVENT * len(strings)

    def _extend(self, table: str, columns: Columns, keys: dict[str, Any], count: int) -> None:
        held = self.tables[table]
        for name, values in columns.items():
            held[name] += values
        for name, value in keys.items():
            if name not in columns:
                held[name] += [value] * count


def _text_hash(event: Event) -> int:
    if event.text is None:
        label = (event.extra or {}).get("type") if event.kind == "other" else None
        return key64(label)
    try:
        data = event.text.encode()
    except UnicodeEncodeError:
        event.text = valid_text(event.text)
        data = event.text.encode()
    return xxhash.xxh3_64_intdigest(data) >> 1


def _step_columns(
    steps: Sequence[Step],
    events: Sequence[Event],
    numbers: Sequence[int | None],
    turns: Sequence[int | None],
    tokens: Sequence[int],
) -> Columns:
    step_turns: list[int | None] = [None] * len(steps)
    calls, logged = [0] * len(steps), [0] * len(steps)
    for event, number, turn, count in zip(events, numbers, turns, tokens, strict=True):
        if number is not None:
            index = number - 1
            step_turns[index] = step_turns[index] or turn
            logged[index] += count
            calls[index] += event.kind == "tool_call"
    for index, turn in enumerate(step_turns):
        if turn is None:  # an empty response belongs to the turn before it
            step_turns[index] = step_turns[index - 1] if index else 1
    columns: Columns = {
        "step": list(range(1, len(steps) + 1)),
        "turn": step_turns,
        "step_model": [model_slug(step.model) for step in steps],
        "n_tool_calls": calls,
        "logged_tokens": logged,
    }
    for name in ("response_id", "stop_reason", "timestamp", "id_scope"):
        columns[name] = [getattr(step, name) for step in steps]
    for name in USAGE_FIELDS:
        columns[name] = [getattr(step.usage, name) for step in steps]
    return columns


def _trajectory_row(
    trajectory: Trajectory, steps: Sequence[Step], tokens: Sequence[int], hashes: Sequence[int]
) -> dict[str, Any]:
    events = trajectory.events
    own = [event for event in events if not event.is_copied]
    content = [(e.kind, h) for e, h in zip(events, hashes, strict=True) if e.text is not None]
    times = [event.timestamp for event in own if event.timestamp is not None]
    times += [moment for moment in (trajectory.started_at, trajectory.ended_at) if moment]
    success = trajectory.success
    if success is None and trajectory.reward is not None:
        success = trajectory.reward >= 1
    row = {name: getattr(trajectory, name) for name in _COPIED_AS_THEY_ARE}
    step_usage = Usage.total(step.usage for step in steps)
    for name in USAGE_FIELDS:
        for_the_run = getattr(trajectory.usage, name)
        row[name] = getattr(step_usage, name) if for_the_run is None else for_the_run
    parent = trajectory.parent
    return row | {
        "parent_id": parent.trajectory_id if parent else trajectory.parent_id,
        "is_subagent": bool(trajectory.is_subagent or parent or trajectory.parent_id),
        "model_raw": logged_model(trajectory),
        "skills_invoked": list(dict.fromkeys(s for e in own if e.skills for s in e.skills)),
        "success": success,
        "prompt": _message_text(own, "prompt", 0)
        or trajectory.prompt
        or _message_text(events, "prompt", 0),
        "final_output": _message_text(own, "message", -1) or trajectory.final_output,
        "tool_definitions": as_text(trajectory.tool_definitions),
        "n_events": len(own),
        "n_steps": len(steps),
        "n_tool_calls": sum(event.kind == "tool_call" for event in own),
        "n_tool_errors": sum(e.kind == "tool_result" and e.is_error is True for e in own),
        "logged_tokens": sum(n for e, n in zip(events, tokens, strict=True) if not e.is_copied),
        "started_at": min(times, default=None),
        "ended_at": max(times, default=None),
        "content_hash": xxhash.xxh3_128_hexdigest(dumps(content).encode()) if content else None,
        "extra": dumps(trajectory.extra) if trajectory.extra else None,
    }


def _message_text(events: Sequence[Event], kind: str, which: int) -> str | None:
    """The blocks of this kind in the first (0) or last (-1) message that has any."""
    blocks = [(e.message_index, e.text) for e in events if e.kind == kind and e.text]
    if not blocks:
        return None
    return "\n".join(text for index, text in blocks if index == blocks[which][0])
