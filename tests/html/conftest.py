import pytest

import trajlake
from tests.html.lakes import MARKUP, chat, lake_of
from tests.html.pages import Visit, cli
from tests.html.runs import build_runs_lake
from tests.shared import ROOT


@pytest.fixture
def visit(browser):
    """Opens a file or a URL. The test fails if the page logs an error or asks for anything else."""
    visits = []

    def open_page(path, **options):
        visits.append(Visit(browser, path, **options))
        return visits[-1].page

    yield open_page
    assert [fault for each in visits for fault in each.close()] == []


@pytest.fixture(scope="package")
def sample_lake(tmp_path_factory):
    lake = tmp_path_factory.mktemp("sample") / "lake"
    trajlake.run(ROOT / "data/sample", lake, direct=True, workers=1)
    return lake


@pytest.fixture(scope="package")
def sample_report(sample_lake):
    cli("report", sample_lake.parent / "report.html", "--lake", sample_lake)
    return sample_lake.parent / "report.html"


@pytest.fixture(scope="package")
def marked_up_lake(tmp_path_factory):
    """Markup in every place that a log can fill, some failures, and a line that is no JSON."""
    records = [
        chat(
            f"{markup} see /home/ada/notes/plan.md {number}",
            calls=[(markup, {markup: markup}, markup, number % 2 == 0)] * 6,
            reasoning=markup,
            answer=markup,
            blocks=[{"type": markup}],
            model=markup.replace("/", ""),  # what comes before a slash is taken for a provider
            task_id=markup,
            category=markup,
            subcategory=markup,
            target_skill=markup,
            reward=number % 2,
        )
        for markup in MARKUP
        for number in range(2)
    ]
    return lake_of(tmp_path_factory.mktemp("markup"), records, trailer='{"broken": <b>\n')


@pytest.fixture(scope="package")
def runs_lake(tmp_path_factory):
    return build_runs_lake(tmp_path_factory.mktemp("runs"))
