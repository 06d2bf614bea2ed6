"""The unified dataset: one row per trajectory. Python finds positions; Arrow copies text."""

from collections.abc import Sequence
from itertools import pairwise

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from trajlake.transforms.export.batch import CONTEXT_COLUMNS, Batch, offsets, whole
from trajlake.transforms.export.messages import message_numbers
from trajlake.transforms.schema.columns import TEST_LISTS
from trajlake.transforms.schema.export_keys import (
    BLOCK_SEPARATOR,
    FREE_TEXT_KEY,
    MODEL_KINDS,
)
from trajlake.transforms.values.jsonio import dumps

_EVENT_DETAILS = (
    *("kind", "role", "message_index", "step", "call_seq"),
    *("exit_code", "duration_ms", "skills", "is_copied", "timestamp", "extra"),
    *("is_abandoned", *CONTEXT_COLUMNS),
)
_TRAJECTORY_COLUMNS = ["trajectory_id", "harness", "model"]


def nested_table(batch: Batch) -> pa.Table:
    """The trajectories with `messages`, and the `events` and `steps` that make them lossless."""
    events = {name: whole(batch.events[name]) for name in batch.events.column_names}
    numbers, message_offsets, members = _message_layout(events, batch.event_counts)
    wrapped = _wrapped_arguments(events)
    details = {
        "message": numbers,
        "length": pc.utf8_length(events["text"]),
        "is_free_text": wrapped.is_valid(),
    } | {name: events[name] for name in _EVENT_DETAILS}
    steps = batch.steps.drop_columns(_TRAJECTORY_COLUMNS)
    step_fields = {name: whole(steps[name]) for name in steps.column_names}
    columns = {
        "messages": _lists(message_offsets, _messages(events, members, wrapped)),
        "events": _lists(offsets(batch.event_counts), _struct(details)),
        "steps": _lists(offsets(batch.step_counts), _struct(step_fields)),
        "verifier_tests": _lists(offsets(_test_counts(batch)), _struct(_test_fields(batch))),
    }
    table = batch.trajectories.drop_columns(list(TEST_LISTS.values()))
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table


def flat_tables(batch: Batch) -> dict[str, pa.Table]:
    tables = {
        "trajectories": batch.trajectories.drop_columns(list(TEST_LISTS.values())),
        "events": batch.events.drop_columns(CONTEXT_COLUMNS),
        "steps": batch.steps,
        "tool_calls": _tool_calls(batch),
    }
    if owners := [at for at, count in enumerate(_test_counts(batch)) for _ in range(count)]:
        ids = batch.trajectories["trajectory_id"].take(_positions(owners))
        tables["verifier_tests"] = pa.table({"trajectory_id": ids} | _test_fields(batch))
    return tables


def _test_counts(batch: Batch) -> list[int]:
    return list(pc.list_value_length(batch.trajectories["test_names"]).fill_null(0).to_pylist())


def _test_fields(batch: Batch) -> dict[str, pa.Array]:
    rows = batch.trajectories
    return {name: whole(rows[column]).flatten() for name, column in TEST_LISTS.items()}


def _tool_calls(batch: Batch) -> pa.Table:
    events = batch.events
    names = ("kind", "is_copied", "seq", "call_seq")
    rows = zip(*(events[name].to_pylist() for name in names), strict=True)
    results: dict[int, list[int]] = {}  # by the position of their call
    for position, (kind, is_copied, seq, call_seq) in enumerate(rows):
        if kind == "tool_call" and not is_copied:
            results[position] = []
        elif kind == "tool_result" and call_seq is not None:
            results.get(position - seq + call_seq, []).append(position)
    calls = events.take(_positions(list(results)))
    answers = events.take(_positions([each[-1] if each else None for each in results.values()]))
    named = [*_TRAJECTORY_COLUMNS, "seq", "turn", "step"]
    return pa.table(
        {name: calls[name] for name in (*named, "tool_call_id", "tool_name", "tool_family")}
        | {"arguments": calls["text"], "result": answers["text"]}
        | {name: answers[name] for name in ("is_error", "exit_code", "duration_ms")}
        | {"result_seq": answers["seq"]}
    )


def _message_layout(
    events: dict[str, pa.Array], counts: list[int]
) -> tuple[pa.Array, list[int], pa.ListArray]:
    """Each event's message number, each trajectory's first message, and each message's events."""
    kinds, indexes = events["kind"].to_pylist(), events["message_index"].to_pylist()
    numbers: list[int | None] = []
    firsts, shifts = [0], list[int]()
    for start, end in pairwise(offsets(counts)):
        own = message_numbers(kinds[start:end], indexes[start:end])
        numbers += own
        shifts += [firsts[-1]] * len(own)
        firsts.append(firsts[-1] + len(set(own) - {None}))
    in_trajectory = pa.array(numbers, pa.int32())
    in_batch = pc.add(in_trajectory, pa.array(shifts, pa.int32()))
    order = pc.sort_indices(in_batch)[: len(numbers) - in_batch.null_count]  # nulls sort last
    ends = pc.run_end_encode(in_batch.take(order)).run_ends
    return in_trajectory, firsts, pa.ListArray.from_arrays(_from_zero(ends), order)


def _messages(events: dict[str, pa.Array], members: pa.ListArray, wrapped: pa.Array) -> pa.Array:
    text = events["text"]

    def is_of(*kinds: str) -> pa.Array:
        return pc.is_in(events["kind"], pa.array(kinds, pa.string()))

    def joined(*kinds: str) -> pa.Array:
        blocks = _filtered(members, pc.and_(is_of(*kinds), text.is_valid()))
        return pc.binary_join(_with_values(blocks, text.take(blocks.values)), BLOCK_SEPARATOR)

    calls = _filtered(members, is_of("tool_call"))
    call_fields = {
        "id": events["tool_call_id"].take(calls.values),
        "name": events["tool_name"].take(calls.values),
        "arguments": pc.coalesce(wrapped.take(calls.values), text.take(calls.values)),
    }
    firsts = pc.list_element(members, 0)
    is_response = is_of(*MODEL_KINDS).take(firsts)
    results = pc.if_else(is_of("tool_result").take(firsts), firsts, None)
    return _struct(
        {
            "role": pc.if_else(is_response, "assistant", events["role"].take(firsts)),
            "kind": pc.if_else(is_response, "message", events["kind"].take(firsts)),
            "content": joined("system", "prompt", "context", "message", "tool_result"),
            "reasoning": joined("reasoning"),
            "tool_calls": _with_values(calls, _struct(call_fields)),
            "tool_call_id": events["tool_call_id"].take(results),
            "name": events["tool_name"].take(results),
            "is_error": events["is_error"].take(results),
            "is_copied": events["is_copied"].take(firsts),
            "turn": events["turn"].take(firsts),
            "step": events["step"].take(firsts),
        }
    )


def _wrapped_arguments(events: dict[str, pa.Array]) -> pa.Array:
    """JSON for each call whose logged arguments are not JSON, and null for all other events."""
    text = events["text"]
    calls = pc.indices_nonzero(pc.and_(pc.equal(events["kind"], "tool_call"), text.is_valid()))
    wrapped: list[str | None] = [None] * len(text)
    for at, arguments in zip(calls.to_pylist(), text.take(calls).to_pylist(), strict=True):
        try:
            orjson.loads(arguments)
        except orjson.JSONDecodeError:
            wrapped[at] = dumps({FREE_TEXT_KEY: arguments})
    return pa.array(wrapped, pa.string())


def _filtered(members: pa.ListArray, is_wanted: pa.Array) -> pa.ListArray:
    """Each message's events for which `is_wanted` is true."""
    stays = is_wanted.take(members.values)
    starts = _from_zero(pc.cumulative_sum(stays.cast(pa.int32()))).take(members.offsets)
    return pa.ListArray.from_arrays(starts, members.values.filter(stays))


def _with_values(lists: pa.ListArray, values: pa.Array) -> pa.Array:
    """The values in lists of the same lengths; null for an empty list."""
    return pa.ListArray.from_arrays(lists.offsets, values, mask=pc.equal(lists.value_lengths(), 0))


def _from_zero(ends: pa.Array) -> pa.Array:
    return pa.concat_arrays([pa.array([0], pa.int32()), ends])


def _lists(starts: list[int], values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), values)


def _struct(fields: dict[str, pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _positions(positions: Sequence[int | None]) -> pa.Array:
    return pa.array(positions, pa.int64())
