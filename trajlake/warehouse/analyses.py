"""The named analyses: the files in `sql/`."""

import re
from dataclasses import dataclass
from pathlib import Path

import trajlake.sql

_FOLDER = Path(trajlake.sql.__file__).parent


@dataclass(frozen=True, slots=True)
class Analysis:
    name: str
    sql: str

    @property
    def summary(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("-- ")

    @property
    def parameters(self) -> dict[str, str]:
        """Their descriptions by name, from the lines `-- param NAME: description`."""
        return dict(re.findall(r"^-- param (\w+): (.*)$", self.sql, re.MULTILINE))


def analyses() -> dict[str, Analysis]:
    paths = sorted(_FOLDER.glob("*.sql"))
    return {path.stem: Analysis(path.stem, path.read_text("utf-8")) for path in paths}
