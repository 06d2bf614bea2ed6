"""Finds where a JSON object or array ends without parsing it."""

import re

# Everything up to the next bracket that is outside a string. A string never holds a raw line
# feed, so a lost quote does not swallow the lines after it.
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+")*+')
_OPENERS, _QUOTE = b"[{", ord('"')


def scan(data: bytes | bytearray, at: int, depth: int = 0) -> tuple[int, int]:
    """Scan from `at` until the brackets balance. Returns the position and the depth there.

    A depth above 0 means that the data ran out, or that a string starts here and is not closed.
    """
    while True:
        skipped = _TO_BRACKET.match(data, at)
        at = skipped.end() if skipped else at
        if at == len(data) or data[at] == _QUOTE:
            return at, max(depth, 1)
        depth += 1 if data[at] in _OPENERS else -1
        at += 1
        if depth <= 0:
            return at, 0
