"""Picks the few texts of an Arrow array that match an RE2 pattern."""

from bisect import bisect_right

import pyarrow as pa
import pyarrow.compute as pc
import re2

_AUTOMATON_BYTES = 64 << 20  # varied logs overflow the default of 8 MB, and RE2 then starts over


def matching(texts: pa.Array, pattern: str) -> list[int]:
    """For a small pattern: Arrow compiles it on every call."""
    return _positions(pc.match_substring_regex(texts, pattern))


class Hint:
    """A pattern that is compiled once. `^` and `$` match at the ends of each line.

    RE2 builds its automaton while it reads. For a large pattern that takes longer than the
    reading itself, so the automaton is kept from one array to the next.
    """

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.max_mem, options.never_capture = _AUTOMATON_BYTES, True
        self._search = re2.compile(f"(?m){pattern}".encode(), options).search
        re2.purge()  # its cache would keep the automata of a hundred old hints alive

    def rows(self, texts: pa.Array) -> list[int]:
        """Searches the texts as one buffer, which is far quicker than a call for each."""
        if not len(texts) or self._search(b""):
            return _positions(texts.is_valid())
        content, starts = _joined(texts)
        rows, row = [], 0
        while row < len(texts) and (found := self._search(content, starts[row], starts[-1] - 1)):
            row = bisect_right(starts, found.start()) - 1
            end = starts[row + 1] - 1
            # A match that runs on into the next text does not count.
            if found.end() <= end or self._search(content, starts[row], end):
                rows.append(row)
            row += 1
        return rows


def _joined(texts: pa.Array) -> tuple[memoryview, memoryview]:
    """The texts' bytes with a line end after each, and where each starts and the last ends."""
    empty, line_end = (pa.scalar(each, pa.large_string()) for each in ("", "\n"))
    texts = texts.cast(pa.large_string())
    lines = pc.binary_join_element_wise(texts, empty, line_end, null_handling="replace")
    _, starts, content = lines.buffers()
    return memoryview(content), memoryview(starts).cast("q")[: len(texts) + 1]


def _positions(flags: pa.Array) -> list[int]:
    return list(pc.indices_nonzero(flags).to_pylist())
