"""The docs are run: every `trajlake` line of an `sh` block, and every `python` block."""

import inspect
import re
import shlex
import shutil
import sys

import pytest
import typer

import trajlake
from tests.shared import ROOT
from tests.support import ingest
from trajlake.cli import build_app, main
from trajlake.warehouse.analyses import analyses

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands_of(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("trajlake ")]


def commands(group=None, prefix="trajlake"):
    group = group or typer.main.get_command(build_app())
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def flags(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return sorted(name for name in names if name.startswith("-"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands_of(page) or blocks(page, "python")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_what_a_page_shows_works(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data/sample", tmp_path / "data/sample")
    monkeypatch.chdir(tmp_path)
    ingest("data/sample", "lake")
    for arguments in commands_of(page):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        assert not ended.value.code, arguments
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_every_command_has_an_example_and_is_in_the_docs():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in commands():
        assert f"Example: {name}" in " ".join(command.help.split()), name
        assert name in manual
        assert [flag for flag in flags(command) if flag not in manual] == [], name


def test_the_public_surface_is_the_promised_one():
    """A line of public_surface.txt is a promise: add lines, and never change or remove one."""
    from trajlake.flows.export import export
    from trajlake.flows.ingest import ingest as ingest_flow
    from trajlake.flows.schedule import scheduled_ingest

    surface = [f"{name} {flag}" for name, command in commands() for flag in flags(command)]
    for name, analysis in analyses().items():
        surface += [f"trajlake sql {name}"]
        surface += [f"trajlake sql {name} --param {each}" for each in analysis.parameters]
    callables = {f"trajlake.{name}": getattr(trajlake, name) for name in trajlake.__all__}
    for flow in (ingest_flow, export, scheduled_ingest):
        callables[f"{flow.fn.__module__}.{flow.fn.__name__}"] = flow.fn
    for name, each in callables.items():
        is_error = isinstance(each, type) and issubclass(each, Exception)
        parameters = {} if is_error else inspect.signature(each).parameters
        surface += [name, *(f"{name} {parameter}" for parameter in parameters)]
    promised = (ROOT / "tests/public_surface.txt").read_text().splitlines()
    sys.stdout.write("\n".join(surface))  # shown on failure, to copy from
    assert surface == promised
