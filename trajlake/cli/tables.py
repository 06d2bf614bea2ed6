"""Lays out cells as aligned text."""

import os
import sys
from collections.abc import Sequence

GAP = "  "
_PLAIN_WIDTH = 80


def screen_width() -> int:
    """The terminal's width; 80 for a pipe, so that saved output is the same everywhere."""
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or _PLAIN_WIDTH
    except (OSError, ValueError):
        return _PLAIN_WIDTH


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cut(text: str, width: int) -> str:
    if len(text) <= width and width_of(text) <= width:
        return text
    text = text[: width - 1]
    while width_of(text) >= width:
        text = text[:-1]
    return text + "…"


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(width_of, column)) for column in zip(*rows, strict=True)]


def total_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def aligned(cells: Sequence[str], widths: Sequence[int], to_right: Sequence[bool]) -> str:
    padded = []
    for cell, width, is_right in zip(cells, widths, to_right, strict=True):
        padding = " " * (width - width_of(cell))
        padded.append(padding + cell if is_right else cell + padding)
    return GAP.join(padded).rstrip()


def rule(widths: Sequence[int]) -> str:
    return GAP.join("-" * width for width in widths)
