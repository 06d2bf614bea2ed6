"""The rows that a lake would store for some trajectories, without making a lake."""

from datetime import UTC, datetime
from types import SimpleNamespace

from trajlake.transforms.derive.logged import RowGroup
from trajlake.transforms.derive.stage import derive


def count_words(texts):
    return [len(text.split()) for text in texts]


def tables(*trajectories):
    group = RowGroup(count_words)
    for ordinal, trajectory in enumerate(trajectories):
        group.add(trajectory, 1, ordinal)
    return derive(group.tables(datetime(2026, 1, 1, tzinfo=UTC)))


def stored(trajectory):
    """The trajectory's row, with the rows of its `events` and `steps`."""
    [row], events, steps = (table.to_dicts() for table in tables(trajectory))
    events, steps = ([SimpleNamespace(**each) for each in rows] for rows in (events, steps))
    return SimpleNamespace(**row, events=events, steps=steps)


def stored_results(trajectory):
    return [event for event in stored(trajectory).events if event.kind == "tool_result"]
