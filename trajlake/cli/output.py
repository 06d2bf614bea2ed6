"""Writes to the terminal. Text from a log stays text: its control characters are made visible."""

import re
import sys

# C0 and C1 controls but tab and line feed, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def safe_json(text: str) -> str:
    """The same JSON value, with each character that `safe` would change written as an escape."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    return safe(text).replace("\n", "\\n").replace("\t", " ")


def print_error(message: str) -> None:
    print(f"error: {one_line(message)}", file=sys.stderr)


def print_warning(message: str) -> None:
    print(f"warning: {one_line(message)}", file=sys.stderr)


def print_note(message: str) -> None:
    sys.stdout.flush()
    print(one_line(message), file=sys.stderr)
