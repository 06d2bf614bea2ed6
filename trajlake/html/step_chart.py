"""The chart of a trajectory's tokens by step. The template draws it as plain SVG."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from trajlake.html.timeline import Item
from trajlake.lake.snapshot import sql_string

_KINDS = ("system", "context", "prompt", "reasoning", "message", "tool_call", "tool_result")


@dataclass(frozen=True, slots=True)
class StepChart:
    trajectory_id: str
    tokens: dict[int, Counter[str]]  # by step and kind
    failed_steps: set[int]

    @classmethod
    def of(cls, trajectory_id: str, events: Iterable[Item]) -> "StepChart":
        tokens: dict[int, Counter[str]] = defaultdict(Counter)
        failed_steps = set()
        for event in events:
            if event.step is not None and not event.is_copied and event.kind in _KINDS:
                tokens[event.step][event.kind] += event.tokens or 0
                if event.is_error:
                    failed_steps.add(event.step)
        return cls(trajectory_id, dict(sorted(tokens.items())), failed_steps)

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in _KINDS if any(each[kind] for each in self.tokens.values())]

    @property
    def tallest(self) -> int:
        return max((each.total() for each in self.tokens.values()), default=0)

    @property
    def last_step(self) -> int:
        return max(self.tokens, default=0)

    def stack(self, step: int) -> list[tuple[str, int, int]]:
        """Each kind in the step's bar, with its tokens and the height that its top is at."""
        parts, top = [], 0
        for kind in _KINDS:
            if tokens := self.tokens[step][kind]:
                top += tokens
                parts.append((kind, tokens, top))
        return parts

    @property
    def sql(self) -> str:
        """A query for the same figures. The page does not run it, as it has the events already."""
        sums = "".join(f",\n    sum(if(kind = '{k}', tokens, 0)) AS {k}" for k in self.kinds)
        return (
            f"SELECT step{sums}\nFROM events\n"
            f"WHERE trajectory_id = {sql_string(self.trajectory_id)}\n"
            "    AND step IS NOT NULL AND NOT is_copied\nGROUP BY step ORDER BY step"
        )
