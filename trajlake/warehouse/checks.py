"""Runs the data tests: those that schema.yml declares, and the queries in `tests/` beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from trajlake.lake.snapshot import sql_string
from trajlake.warehouse.models import PROJECT, built_in_models, render, sql_name
from trajlake.warehouse.schema import described_models


@dataclass(frozen=True, slots=True)
class DataTestResult:
    name: str
    failures: int
    example: str | None  # one failing row, as JSON


def run_data_tests(connection: DuckDBPyConnection) -> list[DataTestResult]:
    """Every test, passed or not, on a connection that has every view."""
    results = []
    for name, sql in data_tests():
        [(failures, example)] = connection.execute(
            f"SELECT count(*), min(to_json(failing)::VARCHAR) FROM (\n{sql}\n) AS failing"
        ).fetchall()
        results.append(DataTestResult(name, failures, example))
    return results


def data_tests() -> Iterator[tuple[str, str]]:
    """Each test's name, and the SELECT of the rows that fail it."""
    for model in described_models():
        for column in model["columns"]:
            for test in column.get("data_tests", []):
                [(kind, settings)] = [(test, {})] if isinstance(test, str) else test.items()
                yield (
                    f"{model['name']}.{column['name']}: {kind}",
                    _failing_rows(model, column["name"], kind, settings.get("arguments", {})),
                )
    for path in sorted((PROJECT / "tests").glob("*.sql")):
        yield path.stem, render(path, built_in_models()).sql


def _failing_rows(model: dict[str, Any], name: str, kind: str, arguments: dict[str, Any]) -> str:
    view, column = built_in_models()[model["name"]].relation, sql_name(name)
    shown = ", ".join(dict.fromkeys([sql_name(model["columns"][0]["name"]), column]))
    match kind:
        case "unique":
            return (
                f"SELECT {column}, count(*) AS times FROM {view} WHERE {column} IS NOT NULL "
                "GROUP BY ALL HAVING times > 1"
            )
        case "not_null":
            return f"SELECT {shown} FROM {view} WHERE {column} IS NULL"
        case "accepted_values":
            values = ", ".join(map(sql_string, arguments["values"]))
            return f"SELECT {shown} FROM {view} WHERE {column} NOT IN ({values})"
        case "relationships":
            parent = built_in_models()[arguments["to"].removeprefix("ref('").removesuffix("')")]
            return (
                f"SELECT {shown} FROM {view} AS child ANTI JOIN {parent.relation} AS parent "
                f"ON parent.{sql_name(arguments['field'])} = child.{column} "
                f"WHERE {column} IS NOT NULL"
            )
    raise ValueError(f"schema.yml: {model['name']}.{name}: no data test {kind}")
