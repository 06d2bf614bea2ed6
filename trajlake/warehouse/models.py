"""Loads the models, and renders their `ref()` and `source()` as dbt would."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import jinja2

import trajlake.dbt_like_models

PROJECT = Path(trajlake.dbt_like_models.__file__).parent
SOURCE_SCHEMA = "stored"
_SCHEMA_OF_FOLDER = {"staging": "staging", "marts": "main"}


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    schema: str
    sql: str
    refs: frozenset[str]
    sources: frozenset[str]


@cache
def load_models() -> dict[str, Model]:
    paths = [path for folder in _SCHEMA_OF_FOLDER for path in (PROJECT / folder).glob("*.sql")]
    schemas = {path.stem: _SCHEMA_OF_FOLDER[path.parent.name] for path in paths}
    return {path.stem: _render(path, schemas) for path in sorted(paths)}


def in_build_order(models: dict[str, Model], wanted: Iterable[str]) -> list[Model]:
    """The wanted models and all that they refer to, each after those that it needs."""
    graph: dict[str, frozenset[str]] = {}
    pending = list(wanted)
    while pending:
        if (name := pending.pop()) not in graph:
            graph[name] = models[name].refs
            pending += graph[name]
    return [models[name] for name in TopologicalSorter(graph).static_order()]


def _render(path: Path, schemas: dict[str, str]) -> Model:
    refs, sources = set(), set()

    def ref(name: str) -> str:
        refs.add(name)
        return f'{schemas[name]}."{name}"'

    def source(source_name: str, table: str) -> str:
        sources.add(table)
        return f'{SOURCE_SCHEMA}."{table}"'

    template = jinja2.Template(path.read_text("utf-8"), undefined=jinja2.StrictUndefined)
    sql = template.render(ref=ref, source=source)
    return Model(path.stem, schemas[path.stem], sql, frozenset(refs), frozenset(sources))
