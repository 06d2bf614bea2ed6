"""/run/ID: a trajectory's transcript."""

from starlette.responses import Response

from trajlake.browse.lookup import find_trajectory
from trajlake.errors import TrajlakeError
from trajlake.html.transcript import transcript_context
from trajlake.serve.view import NotFound, View


def page(view: View) -> Response:
    connection = view.connect("events", "steps")
    try:
        trajectory_id = find_trajectory(connection, view.path_values["id"])
    except TrajlakeError as error:
        raise NotFound(str(error)) from None
    return view.render("transcript", **transcript_context(connection, [trajectory_id]))
