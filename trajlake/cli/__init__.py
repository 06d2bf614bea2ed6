"""The command line. A command's module is imported only when it runs, to keep start-up short."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from trajlake.cli.output import print_error
from trajlake.errors import TrajlakeError, UsageError, cause_of
from trajlake.startup import collect_garbage_rarely, go_without_pandas, reuse_freed_memory
from trajlake.warehouse.interrupts import interrupt_queries_on_ctrl_c

# Each is a module here, whose `command` is a function or, for a group, a Typer.
COMMANDS = (
    "run",
    "inspect",
    "sql",
    "stats",
    "compare",
    "show",
    "search",
    "annotate",
    "export",
    "report",
    "serve",
    "schedule",
    "status",
    "history",
    "changes",
    "check",
    "verify",
    "build",
    "forget",
    "compact",
    "vacuum",
)
# These commands only print, so nothing has failed if their reader stops early, as `head` does.
_ONLY_PRINTING = {"sql", "stats", "show", "search", "history", "changes"}
_STATUS_OF_CTRL_C, _STATUS_OF_CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        command = import_module(f"{__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        collect_garbage_rarely()
        _print_any_text()
        interrupt_queries_on_ctrl_c()
        if not any(each.startswith("--dask") for each in arguments):  # Dask compares packages
            go_without_pandas()
        if arguments[:1] == ["export"]:
            reuse_freed_memory()
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    try:
        _run(build_app(named or COMMANDS), arguments)
    except TrajlakeError as error:
        print_error(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # DuckDB turns Ctrl-C into this
            raise
        sys.exit(_STATUS_OF_CTRL_C)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0 if _ONLY_PRINTING.intersection(named) else _STATUS_OF_CLOSED_PIPE)
    except OSError as error:  # such as a full disk under `> file`
        print_error(f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error))
        sys.exit(1)


def _run(app: typer.Typer, arguments: list[str]) -> None:
    """Raises BrokenPipeError if the output's reader has gone, however little was printed."""
    try:
        app(arguments, prog_name="trajlake")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer turns it into status 1
            raise stop.__context__ from None
        if sys.stdout is not None:
            sys.stdout.flush()
        raise


def _print_any_text() -> None:
    """Pipes get UTF-8 in any locale. A terminal gets escapes for characters it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"trajlake {version('trajlake')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn raw agent trajectories into one Parquet lake with a DuckDB warehouse over it.

    Example: trajlake run ~/.claude/projects && trajlake stats
    """
