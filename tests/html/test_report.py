import json
import shlex

import trajlake
from tests.html.lakes import MARKUP, chat, lake_of
from tests.html.pages import (
    Visit,
    assert_markup_stayed_text,
    card,
    cli,
    narrow_to_a_phone,
    overflows,
    tooltip,
)
from tests.shared import ROOT
from trajlake.html import report
from trajlake.html.report import write_report

SPECS = """[...document.querySelectorAll('.chart')].map((chart) => ({
    ...JSON.parse(chart.nextElementSibling.textContent),
    title: chart.parentNode.querySelector('h3').textContent,
    sql: chart.parentNode.querySelector('.sql').textContent,
    command: chart.parentNode.querySelector('.source code').textContent,
    shapes: chart.querySelectorAll('.point path, .slice path').length,
}))"""


def report_of(lake, folder, *arguments):
    cli("report", folder / "report.html", "--lake", lake, *arguments)
    return folder / "report.html"


def figures(page):
    pairs = "[...document.querySelectorAll('.figures > div')].map((figure) => "
    pairs += "[figure.firstChild.textContent, figure.lastChild.firstChild.textContent])"
    return dict(page.evaluate(pairs))


def column(page, name):
    at = page.locator("#listing th").all_text_contents().index(name) + 1
    return page.locator(f"#listing td:nth-child({at})").all_text_contents()


def test_charts_are_drawn_and_agree_with_stats(visit, sample_lake, sample_report):
    page = visit(sample_report)
    (stats,) = json.loads(cli("stats", "overview", "--format", "json", "--lake", sample_lake))
    shown = figures(page)
    assert shown["Runs"] == f"{stats['trajectories']:,}"
    for label in ("Steps", "Tool calls", "Logged tokens"):
        assert shown[label] == f"{stats[label.lower().replace(' ', '_')]:,}"
    charts = {chart["title"]: chart for chart in page.evaluate(SPECS)}
    assert len(charts) >= 13
    assert all(chart["shapes"] >= len(chart["rows"]) > 0 for chart in charts.values())
    for measure in ("Logged tokens", "Steps", "Tool calls"):
        bins = charts[f"{measure} per run"]["rows"]
        assert sum(count for _, count in bins) == stats["trajectories"]
    assert sum(charts["Token share by kind"]["rows"][0][1:]) == stats["logged_tokens"]
    assert sum(row[2] for row in charts["Calls by tool"]["rows"]) == stats["tool_calls"]

    harness, model, count = charts["Runs by harness and model"]["rows"][0]
    bar = card(page, "Runs by harness and model").locator(".point path").first
    assert tooltip(page, bar) == f"{harness} · {model}runs: {count}"

    narrow_to_a_phone(page)
    assert not overflows(page)


def test_the_sql_under_a_narrowed_chart_gives_its_rows(visit, sample_lake, tmp_path):
    page = visit(report_of(sample_lake, tmp_path, "--where", "harness = 'codex'"))
    query = "SELECT count(*) FROM runs WHERE harness = 'codex'"
    assert figures(page)["Runs"] == str(trajlake.connect(sample_lake).execute(query).fetchone()[0])
    assert set(column(page, "harness")) == {"codex"}
    charts = page.evaluate(SPECS)
    assert len(charts) >= 13
    for chart in charts:
        command = shlex.split(chart["command"])[1:]
        rows = json.loads(cli(*command, chart["sql"], "--format", "json", "--lake", sample_lake))
        assert [list(row.values()) for row in rows][: len(chart["rows"])] == chart["rows"]


def test_the_list_filters_sorts_and_pages_by_keyboard(visit, sample_lake, sample_report):
    def ask(query):
        return trajlake.connect(sample_lake).execute(query).fetchone()

    page = visit(sample_report)
    total, most, fewest = ask("SELECT count(*), max(n_steps), min(n_steps) FROM runs")
    page.get_by_role("button", name="Next").press("Enter")
    assert page.inner_text("#shown") == f"21–40 of {total}"
    for first in (most, fewest):
        page.get_by_role("button", name="steps").press("Enter")
        steps = [int(text) for text in column(page, "steps")]
        assert steps[0] == first and steps == sorted(steps, reverse=first == most)

    page.get_by_label("Filter runs").fill("GLM no_skill")
    (count,) = ask("SELECT count(*) FROM runs WHERE model = 'glm-5.2' AND variant = 'no_skill'")
    assert page.inner_text("#shown").endswith(f"of {count}")
    assert set(column(page, "model")) == {"glm-5.2"}
    page.get_by_label("harness", exact=True).select_option(label="codex")
    assert page.inner_text("#shown") == "No run matches."


def test_markup_stays_text(visit, marked_up_lake, tmp_path):
    """With the policy off, so that it cannot cover for a fault in the escaping."""
    page = visit(report_of(marked_up_lake, tmp_path), bypass_csp=True, width=1400)
    assert all(any(text.startswith(m) for text in column(page, "prompt")) for m in MARKUP)
    for title, shapes in {
        "Calls by tool": ".trace:first-child .point path",
        "Runs by harness and model": ".point path",
    }.items():
        tips = "".join(tooltip(page, shape) for shape in card(page, title).locator(shapes).all())
        planted = MARKUP if title == "Calls by tool" else column(page, "model")
        assert all(markup in tips for markup in planted)
    labels = card(page, "Calls by tool").locator(".annotation-text").all_text_contents()
    assert any(label.startswith('<a href="planted') for label in labels)
    tiles = card(page, "Runs by category and subcategory").locator(".slicetext")
    assert any(text.startswith("<a href=") for text in tiles.all_text_contents())
    assert_markup_stayed_text(page)


def test_the_policy_stops_a_script_that_got_in(browser, sample_report, tmp_path):
    planted = tmp_path / "planted.html"
    page = sample_report.read_text("utf-8")
    planted.write_text(page.replace("<body>", "<body><script>window.ran=1</script>", 1), "utf-8")
    opened = Visit(browser, planted)
    assert opened.page.evaluate("window.ran") is None
    assert "Content Security Policy" in " ".join(opened.close())


def test_failures_and_rejects_show_and_paths_do_not(marked_up_lake, tmp_path):
    where = f"source_path LIKE '{marked_up_lake.parent}/%'"
    page = report_of(marked_up_lake, tmp_path, "--where", where).read_text("utf-8")
    assert "<dd>50.0%<small>of 8 known outcomes" in page
    for title in ("Outcomes by harness", "Rejected records", "Records that are not modelled"):
        assert f"<h3>{title}" in page
    assert "1 record was rejected" in page
    assert "see [path]" in page
    assert "/home/ada" not in page and str(marked_up_lake.parent) not in page


def test_sections_without_data_say_why(visit, tmp_path):
    page = visit(report_of(lake_of(tmp_path, [chat("Hello")]), tmp_path))
    assert figures(page)["Usage"] == "–"
    for section in ("categories", "tools", "skills", "outcomes"):
        assert page.inner_text(f"#{section} .empty").startswith("No run")
    assert page.locator("#skillgym, .notice").count() == 0


def test_no_trajectories(visit, sample_lake, tmp_path):
    page = report_of(sample_lake, tmp_path, "--where", "false").read_text("utf-8")
    assert "No run matches the condition." in page
    trajlake.run(ROOT / "data/sample/skill_library.tar.zst", tmp_path / "lake", direct=True)
    page = visit(report_of(tmp_path / "lake", tmp_path))
    assert "This lake holds no trajectories." in page.inner_text("main")


def test_ten_thousand_rows_and_hundreds_of_long_names(visit, tmp_path):
    records = [
        chat(
            f"Prompt number {n}.",
            calls=[(f"{'tool' * 80}{n % 400}", {}, "ok", False)] * (n < 400),
            model=f"{'m' * 90}{n % 20}",
            category=f"{'c' * 300}{n % 500}",
        )
        for n in range(10_000)
    ]
    page = visit(report_of(lake_of(tmp_path, records), tmp_path), width=390)
    assert not overflows(page)
    assert "The first 12 rows of 400" in card(page, "Calls by tool").inner_text()
    assert page.inner_text("#shown") == "1–20 of 10,000"
    assert page.locator("#listing tbody tr").count() == 20
    page.get_by_label("Filter runs").fill("number 9876.")
    assert column(page, "prompt") == ["Prompt number 9876."]


def test_a_cut_list_says_so(marked_up_lake, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_LISTED", 3)
    assert write_report(trajlake.connect(marked_up_lake), tmp_path / "report.html") == 8
    assert "Only the 3 largest of 8" in (tmp_path / "report.html").read_text("utf-8")


def test_the_sample_is_never_taken_for_the_release(sample_report):
    page = sample_report.read_text("utf-8")
    assert "Generated data." in page and "are not the SkillGym release" in page
    assert ">8,364<" not in page


def test_files_named_as_the_release_are_compared(tmp_path):
    lake = lake_of(tmp_path, [chat("Hello")], "skill_dependent_codex_gpt_5_4.jsonl")
    page = report_of(lake, tmp_path).read_text("utf-8")
    assert ">8,364<" in page and ">-8,363<" in page and "not the release as published" in page
    assert ">8,364<" not in report_of(lake, tmp_path, "--where", "true").read_text("utf-8")


def test_the_default_file_and_errors(marked_up_lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lake = ("--lake", marked_up_lake)
    cli("report", *lake)
    written = (tmp_path / "report.html").read_bytes()
    assert "did you mean" in cli("report", *lake, "--where", "harnes = 'x'", status=1)
    assert f"cannot write {tmp_path}" in cli("report", tmp_path, *lake, status=1)
    assert "no lake at" in cli("report", status=1)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [written]


def test_a_log_is_never_written_over(marked_up_lake, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text("mine")
    assert "no .html file" in cli("report", log, "--lake", marked_up_lake, status=2)
    assert log.read_text() == "mine"
