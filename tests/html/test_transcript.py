import pytest

import trajlake
from tests.html.lakes import MARKUP, chat, ids_in, lake_of
from tests.html.pages import assert_markup_stayed_text, cli, narrow_to_a_phone, overflows
from tests.shared import ROOT, shared
from trajlake.errors import UsageError
from trajlake.html import transcript
from trajlake.html.transcript import write_transcript

SEQS = r"""[...document.querySelectorAll('.timeline [id]')]
    .map((piece) => piece.id).filter((id) => !id.includes('-step-'))"""


def transcript_of(lake, folder, *ids):
    cli("show", *ids, "--html", folder / "run.html", "--lake", lake)
    return folder / "run.html"


def test_steps_folds_errors_and_the_chart(visit, tmp_path):
    long_output = "\nfirst\n" + "line\n" * 50
    calls = [("Bash", {"command": "ls\npwd"}, long_output, False), ("Edit", {}, "\x1b[1mno", True)]
    lake = lake_of(tmp_path, [chat("Fix it.", calls, reasoning="Hmm.")])
    page = visit(transcript_of(lake, tmp_path, *ids_in(lake)))
    assert page.locator(".step h4").all_text_contents() == ["Step 1", "Step 2", "Step 3"]
    call, result = page.locator(".pair").first.locator(".piece").all()
    assert call.locator("pre").text_content() == "ls\npwd"
    assert call.bounding_box()["y"] == result.bounding_box()["y"]
    assert result.locator("pre").text_content() == long_output
    assert result.locator("pre").is_hidden() and page.locator(".reasoning pre").is_hidden()
    result.locator("summary").press("Enter")
    assert result.locator("pre").is_visible()
    page.get_by_role("button", name="Unfold all").click()
    assert page.locator(".reasoning pre").is_visible()

    assert page.locator(".failed pre").all_inner_texts() == ["\\x1b[1mno"]
    page.get_by_role("link", name="step 2", exact=True).click()
    assert "Edit" in page.inner_text(":target")

    bar = page.locator(".column").first
    assert bar.get_attribute("aria-label").startswith("step 1")
    bar.click()
    assert page.inner_text(":target h4") == "Step 1"


def test_markup_stays_text(visit, marked_up_lake, tmp_path):
    ids = ids_in(marked_up_lake)[::2]
    for at in (0, 2):
        path = transcript_of(marked_up_lake, tmp_path, *ids[at : at + 2])
        page = visit(path, bypass_csp=True)
        for side, markup in zip(page.locator("article").all(), MARKUP[at:], strict=False):
            for place in (".prompt pre", ".tool_call b", ".arguments dt", ".tool_result pre"):
                assert side.locator(place).first.text_content().startswith(markup)
        assert_markup_stayed_text(page)


def test_two_runs_side_by_side_with_a_subagent(visit, sample_lake, tmp_path):
    query = """
        SELECT a.trajectory_id, b.trajectory_id FROM runs AS a JOIN runs AS b USING (task_id)
        WHERE a.n_subagents > 0 AND a.variant = 'with_skill' AND b.variant = 'no_skill' ORDER BY ALL
    """
    ids = trajlake.connect(sample_lake).execute(query).fetchone()
    page = visit(transcript_of(sample_lake, tmp_path, *ids))
    left, right = (side.bounding_box() for side in page.locator("article").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    variants = page.locator(".comparison tr", has_text="Variant").locator("td")
    assert variants.all_inner_texts() == ["with_skill", "no_skill"]
    scales = [
        chart.locator(".line").last.bounding_box()["y"] for chart in page.locator(".chart").all()
    ]
    assert len(scales) == 2 and scales[0] == scales[1]

    page.locator(".spawn").first.click()
    (subagent,) = ids_in(sample_lake, f"parent_id = '{ids[0]}'")
    assert page.inner_text(":target") == f"Subagent {subagent[:8]}"
    page.locator(".subagent").first.get_by_role("link", name=ids[0][:8]).click()
    assert page.inner_text(":target").startswith("A · ")
    narrow_to_a_phone(page)
    assert not overflows(page)


@pytest.mark.parametrize("source", ["cases", "real"])
def test_every_event_is_on_the_page_once(visit, tmp_path, source):
    """The made-up cases have forks, lone results and unanswered calls."""
    if source == "real":
        sources = [shared("traces/codex")]
    else:
        sources = sorted((ROOT / "tests/cases").glob("*/input*"))
    trajlake.run(sources, tmp_path / "lake", direct=True, workers=1)
    connection = trajlake.connect(tmp_path / "lake")
    ids = connection.execute("""
        SELECT [arg_max(trajectory_id, (copied, events)), arg_max(trajectory_id, (others, events))]
        FROM (
            SELECT trajectory_id, count(*) AS events, count(*) FILTER (is_copied) AS copied,
                count(*) FILTER (kind = 'other') AS others
            FROM events SEMI JOIN runs USING (trajectory_id) GROUP BY ALL
        )
    """).fetchone()[0]
    page = visit(transcript_of(tmp_path / "lake", tmp_path, *ids))
    query = "SELECT trajectory_id, seq FROM events JOIN trajectories USING (trajectory_id)"
    expected = [
        f"{side}-{trajectory_id}-{seq}"
        for side, root in zip("ab", ids, strict=True)
        for trajectory_id, seq in connection.execute(
            f"{query} WHERE root_id = ?", [root]
        ).fetchall()
    ]
    assert sorted(page.evaluate(SEQS)) == sorted(expected)
    assert source == "real" or page.locator(".copied").count() > 0


def test_huge_texts_are_cut_and_say_so(tmp_path, monkeypatch):
    output = "START " + "é wörd " * 300_000 + "END"
    lake = lake_of(tmp_path, [chat("Read it.", [("Read", {}, output, False)] * 2)])
    page = transcript_of(lake, tmp_path, *ids_in(lake)).read_text("utf-8")
    assert page.count(f"{len(output) - transcript.LONGEST_TEXT:,} characters left out") == 2
    assert "<pre>\nSTART é" in page and "wörd END</pre>" in page
    assert page.count("wörd") < 30_000

    monkeypatch.setattr(transcript, "PAGE_BUDGET", 10_000)
    page = transcript_of(lake, tmp_path, *ids_in(lake)).read_text("utf-8")
    assert 500 < page.count("wörd") < 10_000 / 7


def test_wrong_ids(marked_up_lake, tmp_path):
    connection = trajlake.connect(marked_up_lake)
    with pytest.raises(UsageError, match="no trajectory has the id x'y"):
        write_transcript(connection, ["x'y"], tmp_path / "run.html")
    with pytest.raises(UsageError, match="one or two"):
        write_transcript(connection, ids_in(marked_up_lake), tmp_path / "run.html")
    assert list(tmp_path.iterdir()) == []
