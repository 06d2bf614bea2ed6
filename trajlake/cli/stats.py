"""`trajlake stats`."""

import sys
from typing import Annotated

import typer

from trajlake.cli.formats import Rows, json_array, write_rows
from trajlake.cli.options import AsOf, Format, FormatName, Lake, Where
from trajlake.cli.output import print_note, print_warning
from trajlake.cli.stats_text import describe
from trajlake.config import lake_location
from trajlake.errors import UsageError
from trajlake.lake.snapshot import open_snapshot
from trajlake.warehouse.database import open_for_sql
from trajlake.warehouse.errors import sql_errors
from trajlake.warehouse.filters import narrow, split_labels
from trajlake.warehouse.marts import MARTS, doubt_warning, mart_sql, views_under
from trajlake.warehouse.models import suggestion

_USUAL_TOPICS = ["overview", "tokens", "turns", "categories"]


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TOPIC]...", help=f"{', '.join(MARTS)}. [default: the first four, in short]"
        ),
    ] = None,
    lake: Lake = None,
    as_of: AsOf = None,
    by: Annotated[
        list[str] | None,
        typer.Option("--by", metavar="COLUMN...", help="Group by these columns, such as model."),
    ] = None,
    where: Where = None,
    format_name: Format = None,
) -> None:
    """Print statistics of runs.

    A run is a root trajectory with its subagents.

    Example: trajlake stats tokens --by harness model
    """
    named, given = _topics_and_columns(words or [], by or [])
    topics = named or _USUAL_TOPICS
    snapshot = open_snapshot(lake_location(lake), as_of)
    views = [view for topic in topics for view in views_under(MARTS[topic])]
    connection = open_for_sql(snapshot, where, [*views, "warnings"])
    narrow(connection, where)
    columns = split_labels(connection, given)
    with sql_errors(connection, ""):
        results = {
            topic: Rows.of(
                connection.execute(mart_sql(connection, MARTS[topic], columns))
            ).fetched()
            for topic in topics
        }
        if where is not None and not connection.execute("FROM runs LIMIT 1").fetchall():
            print_warning("no run matches --where")
        is_text = format_name in (None, "table")
        overview_says_it = is_text and "overview" in topics
        if not overview_says_it and (doubt := doubt_warning(connection)):
            print_warning(doubt)
        if not is_text:
            _write_data(results, format_name)
            return
        for number, (topic, rows) in enumerate(results.items()):
            records = [dict(zip(rows.names, row, strict=True)) for row in rows.values]
            keys = MARTS[topic].grouping(columns)
            lines = describe(topic, records, keys, snapshot.manifest.tokenizer, bool(named))
            print("\n" * bool(number) + "\n".join(lines))
    if not named and sys.stdout.isatty():
        print()
        print_note("More: trajlake stats outcomes|tokens|turns|tools|skills; trajlake sql --list")


def _topics_and_columns(words: list[str], by: list[str]) -> tuple[list[str], list[str]]:
    """An option takes one value, so the further columns of `--by a b` arrive as arguments."""
    topics = list(dict.fromkeys(word for word in words if word in MARTS))
    others = [word for word in words if word not in MARTS]
    if others and not by:
        hint = suggestion(others[0], MARTS) or f"; choose from {', '.join(MARTS)}"
        raise UsageError(f"no topic {others[0]}{hint}")
    if by and topics == ["overview"]:
        raise UsageError("the overview is of the whole lake; narrow it with --where, not --by")
    return topics, [*by, *others]


def _write_data(results: dict[str, Rows], format_name: FormatName | None) -> None:
    if format_name == "json" and len(results) > 1:
        members = (f'"{MARTS[t].view}": {"".join(json_array(rows))}' for t, rows in results.items())
        print("{" + ",\n".join(members) + "}")
        return
    for number, (topic, rows) in enumerate(results.items()):
        if number:
            print()
        if format_name == "markdown" and len(results) > 1:
            print(f"## {MARTS[topic].view}\n")
        write_rows(rows, format_name, sys.stdout)
