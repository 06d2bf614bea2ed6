"""manifest.json: the one file that says what is in a lake. Replacing it is the commit."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import orjson

from trajlake.errors import LakeError
from trajlake.lake.layout import MANIFEST, STAGING

FORMAT_VERSION = 1
RUNS_KEPT = 50

# A collection is JSONL with a run a line, and only it can be read on from where it stopped.
SourceKind: TypeAlias = Literal["collection", "log", "document", "folder", "archive", "skipped"]


@dataclass(slots=True)
class DataFile:
    path: str  # relative to the lake
    table: str
    rows: int
    size: int
    checksum: str
    segments: list[int]

    @property
    def folder(self) -> str:
        """The table folder that it is in, or that it is staged for."""
        return self.path.rpartition("/")[0].removeprefix(f"{STAGING}/")


@dataclass(slots=True)
class Segment:
    """A stretch of a source that was read in one go. Its rows carry its id, and go with it."""

    id: int
    start: int = 0  # offsets are in the decompressed text
    end: int = 0
    lines: int = 0
    hash: str | None = None
    is_tail: bool = False  # a last line without a line feed, which may still grow
    trajectories: int = 0
    steps: int = 0
    rejects: int = 0
    catalog_rows: int = 0


@dataclass(slots=True)
class SourceState:
    kind: SourceKind
    stamp: str
    size: int
    revision: str | None
    readers: dict[str, int]  # the version of each adapter that it depends on
    mapping: str | None  # a hash of its mapping
    segments: list[Segment]
    collection: str | None = None
    entries: list[str] = field(default_factory=list)  # of a folder: those that it claims
    sessions: list[str] = field(default_factory=list)  # of a log: to notice rotation
    is_partial: bool = False  # --limit stopped the read
    skip_reason: str | None = None

    def total(self, count: Literal["trajectories", "steps", "rejects", "catalog_rows"]) -> int:
        return sum(getattr(segment, count) for segment in self.segments)


@dataclass(slots=True)
class Manifest:
    tokenizer: str | None = None  # None until the first commit
    tokenizer_hash: str | None = None  # of a tokenizer.json, which may move or be overwritten
    generation: int = 0
    files: list[DataFile] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    # Queries need only the files, so the sources are built on first use.
    _sources: dict[str, Any] = field(default_factory=dict)
    _sources_are_built: bool = True

    @property
    def sources(self) -> dict[str, SourceState]:
        if not self._sources_are_built:
            try:
                self._sources = {
                    path: SourceState(
                        **each | {"segments": [Segment(**s) for s in each["segments"]]}
                    )
                    for path, each in self._sources.items()
                }
            except (AttributeError, LookupError, TypeError) as error:
                raise _damaged(MANIFEST, error) from None
            self._sources_are_built = True
        return self._sources

    def files_of(self, table: str) -> list[DataFile]:
        return [file for file in self.files if file.table == table and file.rows]

    def rows(self, table: str) -> int:
        return sum(file.rows for file in self.files_of(table))

    def successor(self) -> "Manifest":
        return Manifest(
            self.tokenizer,
            self.tokenizer_hash,
            self.generation + 1,
            [*self.files],
            [*self.runs],
            {**self.sources},
        )

    def to_bytes(self) -> bytes:
        return orjson.dumps(
            {
                "format_version": FORMAT_VERSION,
                "generation": self.generation,
                "tokenizer": self.tokenizer,
                "tokenizer_hash": self.tokenizer_hash,
                "runs": self.runs[-RUNS_KEPT:],
                "files": self.files,
                "sources": self._sources,
            },
            option=orjson.OPT_APPEND_NEWLINE,
        )

    @classmethod
    def from_bytes(cls, data: bytes, path: str) -> "Manifest":
        try:
            stored = orjson.loads(data)
            if stored["format_version"] > FORMAT_VERSION:
                raise LakeError(
                    f"{path}: this lake has format {stored['format_version']}, from a newer "
                    f"release; this one reads format {FORMAT_VERSION}. Upgrade trajlake."
                )
            files = [DataFile(**file) for file in stored["files"]]
            return cls(
                stored["tokenizer"],
                stored.get("tokenizer_hash"),
                stored["generation"],
                files,
                stored["runs"],
                stored["sources"],
                _sources_are_built=False,
            )
        except (ValueError, LookupError, TypeError) as error:
            raise _damaged(path, error) from None


def _damaged(path: str, error: Exception) -> LakeError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
    return LakeError(f"{path}: damaged, or not a trajlake manifest: {cause}")
