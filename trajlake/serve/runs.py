"""/runs: the selected runs, a page at a time. It computes no chart."""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.responses import Response

from trajlake.html.charts import Answer, ask
from trajlake.html.listing import DEFAULT_SORT, list_runs
from trajlake.html.report import computed_once
from trajlake.serve.menus import menus
from trajlake.serve.paging import paging
from trajlake.serve.view import View

PARAMETERS = ("sort", "page", "compare_with")
_PAGE_SIZE = 50
_TOTALS = """
    SELECT count(*) AS runs, sum(n_steps) AS steps, sum(n_tool_calls) AS calls,
        sum(logged_tokens) AS tokens, round_even(avg(logged_tokens), 0)::BIGINT AS mean_tokens,
        count(*) FILTER (success) AS succeeded, count(*) FILTER (NOT success) AS failed
    FROM runs
"""


def page(view: View) -> Response:
    connection = view.connect_narrowed("runs", "events")
    answer = partial(ask, connection)
    with computed_once(connection, "runs"):
        context = list_context(view, answer, _PAGE_SIZE)
    counts = [
        (count, answer(f"SELECT count(*) FROM ({count.rows})").rows[0][0])
        for count in view.selection.counts
    ]
    return view.render("runs", **context, counts=counts)


def list_context(view: View, answer: Callable[[str], Answer], size: int) -> dict[str, Any]:
    """What the macros of templates/listing.html need."""
    (totals,) = answer(_TOTALS).records()
    pages = paging(view, totals["runs"], size)
    listing = list_runs(
        answer,
        size,
        pages.offset,
        view.get("sort", DEFAULT_SORT),
        view.selection.counts,
        [*view.annotations.items()],
    )
    return {"totals": totals, "paging": pages, "listing": listing, "menus": menus(view, answer)}
