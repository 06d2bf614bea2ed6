"""A folder as adapters see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from trajlake.errors import SourceError
from trajlake.sources.source import SourceFile
from trajlake.sources.streams import open_content


@dataclass(frozen=True, slots=True)
class SourceFolder:
    path: str
    entries: frozenset[str]
    members: dict[str, SourceFile]

    def files(self) -> list[str]:
        return sorted(self.members)

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        if name not in self.members:
            raise SourceError(f"{self.path}/{name}: no such file")
        with open_content(self.members[name]) as content:
            yield content.stream
