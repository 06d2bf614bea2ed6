"""`trajlake sql`."""

import duckdb

from trajlake.api import connect
from trajlake.cli.options import Lake
from trajlake.cli.output import safe
from trajlake.errors import TrajlakeError, cause_of


def command(query: str, lake: Lake = None) -> None:
    """Run a query on the warehouse.

    Example: trajlake sql 'SELECT count(*) FROM trajectories'
    """
    try:
        print(safe(str(connect(lake).sql(query))))
    except duckdb.Error as error:
        raise TrajlakeError(cause_of(error)) from None
