"""Turns the files, folders, globs and URLs that a user gave into sources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from trajlake.errors import SourceError
from trajlake.lake.layout import LAKE_ENTRIES, looks_like_lake
from trajlake.sources.folder import SourceFolder
from trajlake.sources.remote import is_remote, remote_tree, unpinned
from trajlake.sources.source import Source, SourceFile, file_stem
from trajlake.sources.trees import GLOB_CHARACTER, Listing, LocalTree, Tree, canonical, printable
from trajlake.transforms.adapters import formats
from trajlake.transforms.adapters.base import FolderFormat

_NEVER_LOGS = frozenset({".git/", "__pycache__/", "node_modules/"})


@dataclass(slots=True)
class Discovery:
    sources: dict[str, Source] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    empty_folders: dict[str, str] = field(default_factory=dict)  # path to the user's words


def source_path(given: str) -> str:
    """The name that the lake has for what the user wrote."""
    return unpinned(given) if is_remote(given) else printable(canonical(given))


def discover(given: Iterable[str], known_folders: Mapping[str, frozenset[str]] = {}) -> Discovery:
    """`known_folders` holds the claimed entries of the folder sources that the lake has."""
    found = Discovery()
    walked: set[str] = set()
    stamps: dict[str, str] = {}
    for words in given:
        try:
            tree: Tree = remote_tree(words, stamps) if is_remote(words) else LocalTree(words)
            matches = tree.matches()
        except SourceError as error:
            found.failures.append(printable(str(error)))
            continue
        path = source_path(words)
        for match in matches:
            is_named = path == (printable(match) if isinstance(match, str) else match.path)
            name = _name_given(path, is_named, isinstance(match, str))
            if isinstance(match, SourceFile):
                if is_named or match.path not in found.sources:
                    found.sources[match.path] = Source(
                        match.path, name, {"": match}, is_named=is_named
                    )
            elif not _Walk(tree, name, found, walked).visit(match) and is_named:
                found.empty_folders[path] = words
    claimed = dict(known_folders)
    claimed |= {p: s.entries for p, s in found.sources.items() if s.folder_format is not None}
    if claimed:  # a file that a trial holds is read through the trial, never beside it
        found.sources = {p: s for p, s in found.sources.items() if not is_claimed(p, claimed)}
    return found


def is_claimed(path: str, claimed: Mapping[str, frozenset[str]]) -> bool:
    """Whether the path lies in an entry that one of these folders has claimed."""
    while True:
        path, slash, name = path.rpartition("/")
        if not slash:
            return False
        if (entries := claimed.get(path)) and (name in entries or f"{name}/" in entries):
            return True


def _name_given(path: str, is_named: bool, is_folder: bool) -> str:
    if is_named and not is_folder:
        return file_stem(path)
    if not is_named and (wildcard := GLOB_CHARACTER.search(path)):
        path = path[: wildcard.start()].rpartition("/")[0]
    return path.rpartition("/")[2] or path or "/"


@dataclass(slots=True)
class _Walk:
    tree: Tree
    name: str
    found: Discovery
    walked: set[str]

    def visit(self, folder: str) -> bool:
        """Returns whether the folder holds anything, a fault included."""
        if folder in self.walked:
            return True
        self.walked.add(folder)
        try:
            listing = self.tree.list(folder)
            entries = listing.entries
            if "pyvenv.cfg" in entries or folder.endswith("/.cache/huggingface"):
                return False  # packages, and the Hub client's half-finished downloads
            taken = _NEVER_LOGS | (LAKE_ENTRIES if looks_like_lake(entries) else frozenset())
            claimed = self._claim(printable(folder), listing, entries - taken)
        except SourceError as error:
            self.found.failures.append(str(error))
            return True
        taken |= claimed
        holds_anything = bool(claimed)
        for name, file in listing.files.items():
            if name not in taken:
                self.found.sources.setdefault(file.path, Source(file.path, self.name, {"": file}))
                holds_anything = True
        for name, path in listing.folders.items():
            if f"{name}/" not in taken:
                holds_anything |= self.visit(path)
        return holds_anything

    def _claim(self, path: str, listing: Listing, entries: frozenset[str]) -> frozenset[str]:
        for candidate in formats(FolderFormat):
            if claimed := candidate.claim(SourceFolder(path, entries, listing.files)) & entries:
                files: dict[str, SourceFile] = {}
                self._collect(listing, claimed, "", files, set())
                self.found.sources[path] = Source(path, self.name, files, candidate.name, claimed)
                return claimed
        return frozenset()

    def _collect(
        self,
        listing: Listing,
        wanted: frozenset[str],
        prefix: str,
        files: dict[str, SourceFile],
        seen: set[str],
    ) -> None:
        files.update({prefix + name: f for name, f in listing.files.items() if name in wanted})
        for name, path in listing.folders.items():
            if f"{name}/" in wanted and path not in seen:
                seen.add(path)
                inner = self.tree.list(path)
                self._collect(inner, inner.entries - _NEVER_LOGS, f"{prefix}{name}/", files, seen)
