"""The user's patterns and exceptions. RE2 runs them, so no pattern can backtrack for ever."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from trajlake.transforms.export.redaction.hints import matching
from trajlake.transforms.export.redaction.values import Span

CUSTOM = "custom"
_MARK = "\ufdd0"  # Unicode reserves it for a program's own use


@dataclass(frozen=True)
class CustomRules:
    patterns: Sequence[str] = ()
    keep: Sequence[str] = ()

    @classmethod
    def from_toml(cls, text: str) -> "CustomRules":
        """Raises ValueError, with the place and the cause."""
        entries = tomllib.loads(text)
        for key, patterns in entries.items():
            if key not in ("patterns", "keep"):
                raise ValueError(f"unknown key {key!r}; the keys are `patterns` and `keep`")
            if not isinstance(patterns, list) or not all(isinstance(p, str) for p in patterns):
                raise ValueError(f"`{key}` must be a list of strings")
            for number, pattern in enumerate(patterns, 1):
                _check(pattern, f"entry {number} of `{key}`")
        return cls(**entries)

    def spans(self, texts: Sequence[str]) -> Iterator[tuple[int, Span]]:
        if not self.patterns:
            return
        array = pa.array([text.replace(_MARK, "\ufffd") for text in texts], pa.large_string())
        for pattern in self.patterns:
            for at, parts in _split_at_matches(array, pattern):
                end = 0
                for between, match in zip(parts[::2], parts[1::2], strict=False):
                    start = end + len(between)
                    end = start + len(match)
                    if match:
                        yield at, Span(start, end, CUSTOM)

    def kept(self, values: Sequence[str]) -> set[str]:
        """Those of the values that an exception matches as a whole."""
        array = pa.array(values if self.keep else [], pa.large_string())
        return {values[at] for each in self.keep for at in matching(array, f"^(?:{each})$")}


def _split_at_matches(texts: pa.Array, pattern: str) -> Iterator[tuple[int, list[str]]]:
    """Arrow cannot list all matches, so it puts a mark on each side of them."""
    if rows := matching(texts, pattern):
        marked = pc.replace_substring_regex(texts.take(rows), pattern, rf"{_MARK}\0{_MARK}")
        yield from zip(rows, (each.split(_MARK) for each in marked.to_pylist()), strict=True)


def _check(pattern: str, place: str) -> None:
    if any(character in pattern for character in "\b\f"):
        raise ValueError(f"{place} has a control character; write it in 'single quotes'")
    try:
        matches_nothing = matching(pa.array([""]), pattern)
        matching(pa.array([""]), f"^(?:{pattern})$")
    except pa.ArrowInvalid as error:
        raise ValueError(f"{place}: {error}; RE2 has no lookaround or backreference") from None
    if matches_nothing:
        raise ValueError(f"{place} matches the empty text")
