"""Every page of the server. Those with a title are in the navigation, in this order."""

from trajlake.serve import rejects, report, run, runs
from trajlake.serve.view import Page

PAGES = (
    Page("/", report.page, "Report", parameters=("table_sort",)),
    Page("/runs", runs.page, "Runs", parameters=runs.PARAMETERS),
    Page("/rejects", rejects.page, parameters=("cause", "page"), shows_selection=False),
    Page("/run/{id}", run.page, shows_selection=False),
)
