"""Loads the models, and renders their `ref()`, `source()` and `var()` as dbt would."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import trajlake.dbt_like_models
from trajlake.errors import TrajlakeError, cause_of
from trajlake.lake.layout import STORED_TABLES

PROJECT = Path(trajlake.dbt_like_models.__file__).parent
SOURCE_SCHEMA = "stored"
TAXONOMY = "taxonomy"  # the one source that ships with trajlake and is in no lake
_SCHEMA_OF_FOLDER = {"staging": "staging", "marts": "main"}
_PLAIN_CALL = re.compile(r"\{\{ (ref|source|var)\('([^'\\]*)'(?:, '([^'\\]*)')?\) \}\}")


class ModelError(TrajlakeError):
    """A model cannot be read, rendered or created."""


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    path: Path
    schema: str = "main"

    @property
    def relation(self) -> str:
        return f"{self.schema}.{sql_name(self.name)}"


@dataclass(frozen=True, slots=True)
class Rendered:
    sql: str
    refs: tuple[str, ...]
    sources: tuple[str, ...]


@cache
def built_in_models() -> Mapping[str, Model]:
    return {
        path.stem: Model(path.stem, path, schema)
        for folder, schema in _SCHEMA_OF_FOLDER.items()
        for path in sorted((PROJECT / folder).glob("*.sql"))
    }


def render(path: Path, models: Mapping[str, Model], variables: Mapping[str, str] = {}) -> Rendered:
    refs: list[str] = []
    sources: list[str] = []

    def ref(name: str) -> str:
        if (model := models.get(name.lower())) is None:
            raise ValueError(f"no model {name!r}{suggestion(name, models)}")
        refs.append(model.name)
        return model.relation

    def source(source_name: str, table: str) -> str:
        if source_name != "lake" or table not in (*STORED_TABLES, TAXONOMY):
            raise ValueError(f"no source {source_name}.{table}")
        sources.append(table)
        return f"{SOURCE_SCHEMA}.{sql_name(table)}"

    def var(name: str, default: str | None = None) -> str:
        if (value := variables.get(name, default)) is None:
            raise ValueError(f"var {name!r} needs a default")
        return value

    functions: dict[str, Callable[..., str]] = {"ref": ref, "source": source, "var": var}
    try:
        sql = _expand(path.read_text("utf-8-sig"), functions)
    except Exception as error:  # a user's template can raise anything
        line = getattr(error, "lineno", None)
        raise ModelError(f"{path}{f':{line}' if line else ''}: {cause_of(error)}") from None
    return Rendered(sql, tuple(refs), tuple(sources))


def names_in(sql: str, names: Iterable[str]) -> list[str]:
    """Those that the text mentions. One too many, from a string or a comment, does no harm."""
    lowered = sql.lower()
    words = set(re.findall(r"\w+", lowered))
    return [name for name in names if name in words or sql_name(name) in lowered]


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """The end of an error message: the nearest name, if one is near."""
    from difflib import get_close_matches

    near = get_close_matches(wrong.lower(), list(names), 1)
    return f"; did you mean {near[0]}?" if near else ""


def _expand(text: str, functions: Mapping[str, Callable[..., str]]) -> str:
    # Starting Jinja takes longer than most queries, and the built-in models hold only plain calls.
    if not re.search(r"\{[{%#]", _PLAIN_CALL.sub("", text)):
        return _PLAIN_CALL.sub(
            lambda call: functions[call[1]](*(a for a in call.groups()[1:] if a is not None)), text
        )
    import jinja2

    template = jinja2.Template(text, undefined=jinja2.StrictUndefined)
    return str(template.render(**functions, config=lambda **_: ""))
