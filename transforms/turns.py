"""Numbers the turns of a trajectory."""

from collections.abc import Iterable


def number_turns(events: Iterable[tuple[str, int, bool, bool]]) -> list[int | None]:
    """The turn of each `(kind, message_index, is_in_a_step, is_copied)`.

    The blocks of one message start one turn. A log that omits its opening prompt starts its
    first turn with its first step.
    """
    turns: list[int | None] = []
    turn, opened_by = 0, -1
    for kind, message_index, is_in_a_step, is_copied in events:
        if is_copied:
            turns.append(None)
            continue
        if kind == "prompt" and message_index != opened_by:
            turn, opened_by = turn + 1, message_index
        elif is_in_a_step and turn == 0:
            turn = 1
        turns.append(turn or None)
    return turns
