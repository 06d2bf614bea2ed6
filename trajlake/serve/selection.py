"""Turns the filters in a URL into a `--where`. A run must pass every filter.

A filter is `FIELD=VALUE`, `FIELD=LOW..HIGH`, `known=FIELD`, `unknown=FIELD` or `match=WORDS`.
Its SQL comes from `fields.py`, and its value reaches that SQL only through `quoted`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trajlake.display import visible
from trajlake.errors import UsageError
from trajlake.html.links import Filter
from trajlake.html.listing import PROMPT_START, Count
from trajlake.lake.snapshot import sql_string
from trajlake.serve.fields import ROOTS, RUNS, Field, fields_of
from trajlake.warehouse.models import suggestion

_MOST_FILTERS = 40
_NUMBER = r"-?[0-9]{1,18}(?:\.[0-9]{1,18})?"
_RANGE = re.compile(rf"({_NUMBER})?\.\.({_NUMBER})?")
_MATCHED_TEXT = (
    "lower(concat_ws(' ', trajectory_id, harness, model, variant, category, task_id, "
    f"{PROMPT_START}))"
)


@dataclass(frozen=True, slots=True)
class Condition:
    filter: Filter
    label: str
    text: str  # the value, as a page shows it
    source: str  # a SELECT of root ids, which `test` narrows
    test: str
    count: Count | None = None


@dataclass(frozen=True, slots=True)
class Selection:
    conditions: list[Condition]
    where: str | None

    @property
    def counts(self) -> list[Count]:
        return [each.count for each in self.conditions if each.count]


def select(
    filters: Sequence[Filter], base: str | None, annotations: Mapping[str, str]
) -> Selection:
    """`base` is the command line's --where, the only SQL here that a user wrote."""
    if len(filters) > _MOST_FILTERS:
        raise UsageError(f"a view can have {_MOST_FILTERS} filters, and this has {len(filters)}")
    fields = fields_of(annotations)
    conditions = [_condition(each, fields) for each in filters]
    # `export --where` tests each trajectory alone, so every part goes through root_id.
    parts = [f"{each.source} WHERE {each.test}" for each in conditions if each.source != RUNS]
    if on_runs := [each.test for each in conditions if each.source == RUNS]:
        parts.insert(0, f"{RUNS} WHERE {' AND '.join(on_runs)}")
    if base is not None:
        joined = " LEFT JOIN annotations USING (trajectory_id)" * bool(annotations)
        comment_end = "\n" * ("--" in base)
        parts.insert(0, f"{ROOTS}{joined} WHERE ({base}{comment_end})")
    return Selection(conditions, " AND ".join(f"root_id IN ({part})" for part in parts) or None)


def quoted(text: str) -> str:
    """SQL for a text. Control characters become chr(), so that it can be shown and pasted."""
    hidden = "".join({c for c in text if c in "\n\t" or visible(c) != c})
    if not hidden:
        return sql_string(text)
    pieces = enumerate(re.split(f"([{hidden}])", text))
    parts = [f"chr({ord(each)})" if at % 2 else sql_string(each) for at, each in pieces if each]
    return f"concat({', '.join(parts)})"


def _condition(given: Filter, fields: Mapping[str, Field]) -> Condition:
    if given.name == "match":
        tests = [f"contains({_MATCHED_TEXT}, lower({quoted(w)}))" for w in given.value.split()]
        if len(tests) > _MOST_FILTERS:
            raise UsageError(f"match takes at most {_MOST_FILTERS} words")
        return Condition(given, "matches", given.value, ROOTS, " AND ".join(tests) or "true")
    asks_if_known = given.name in ("known", "unknown")
    name = given.value if asks_if_known else given.name
    if (field := fields.get(name)) is None:
        hint = suggestion(name, fields) or f"; the filters are {', '.join(fields)} and match"
        raise UsageError(f"no filter is named {name!r}{hint}")
    source, text = field.source, given.name if asks_if_known else given.value
    among = field.among
    if not asks_if_known:
        test, text = _test(field, given)
    elif given.name == "known":
        test = field.known or f"{field.sql} IS NOT NULL"
    elif field.known or field.is_sparse:
        known = field.known or f"{field.sql} IS NOT NULL"
        known = " AND ".join(filter(None, [among, known]))
        source, test, among = RUNS, f"trajectory_id NOT IN ({source} WHERE {known})", ""
    else:
        test = f"{field.sql} IS NULL"
    test = " AND ".join(filter(None, [among, test]))
    count = None
    if field.counts:
        rows = f"{source} WHERE {test}"
        count = Count("=".join(given), field.counts.format(text), rows)
    return Condition(given, field.label, text, source, test, count)


def _test(field: Field, given: Filter) -> tuple[str, str]:
    """The SQL that compares a field with a value, and the value in words."""
    name, value = given
    if field.kind in ("number", "any number") and (bounds := _RANGE.fullmatch(value)):
        low, high = bounds.groups()  # digits only, so they need no quotes
        if low and high:
            return f"{field.sql} BETWEEN {low} AND {high}", f"{low} to {high}"
        if low or high:
            sign, words = (">=", "or more") if low else ("<=", "or less")
            return f"{field.sql} {sign} {low or high}", f"{low or high} {words}"
    match field.kind:
        case "number" if re.fullmatch(_NUMBER, value):
            return f"{field.sql} = {value}", value
        case "number":
            raise UsageError(f"{name} takes a number, or a range such as 10..20, not {value!r}")
        case "flag" if value in ("true", "false"):
            return f"{field.sql} = {value}", "yes" if value == "true" else "no"
        case "flag":
            raise UsageError(f"{name} takes true or false, not {value!r}")
        case "list":
            return f"list_contains({field.sql}, {quoted(value)})", value
        case "any" | "any number":
            return f"{field.sql}::VARCHAR = {quoted(value)}", value
    return f"{field.sql} = {quoted(value)}", value
