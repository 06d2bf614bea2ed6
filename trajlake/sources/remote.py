"""hf:// and s3:// sources: listing, and ranged reads that resume after a fault."""

import io
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import unquote

from trajlake.errors import SourceError, TransientError, cause_of, missing_extra
from trajlake.sources.source import SourceFile
from trajlake.sources.trees import GLOB_CHARACTER, ListedTree

RETRY_DELAYS = (0.5, 2.0, 5.0)
_FIRST_BLOCK, _LARGEST_BLOCK = 1 << 18, 8 << 20
_HUB_URL = re.compile(
    r"hf://(?:(?P<kind>datasets|spaces|models)/)?(?P<repo>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?(?P<path>/.*)?"
)

T = TypeVar("T")


def is_remote(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def filesystem(url: str) -> Any:
    if url.startswith("hf://"):
        from huggingface_hub import HfFileSystem

        return HfFileSystem()
    if not url.startswith("s3://"):
        raise SourceError(f"{url}: only local paths, hf:// and s3:// are supported")
    try:
        from s3fs import S3FileSystem
    except ImportError:
        raise missing_extra("s3", "an s3:// path") from None
    return S3FileSystem(use_listings_cache=False)


def unpinned(url: str) -> str:
    """A URL as the lake names it, so that a new revision replaces the old one."""
    parts = _HUB_URL.fullmatch(url := url.rstrip("/"))
    if parts is None or parts["revision"] is None:
        return url
    return url[: parts.end("repo")] + (parts["path"] or "")


def remote_tree(url: str) -> ListedTree:
    pattern = unpinned(url)
    wildcard = GLOB_CHARACTER.search(pattern)
    top = pattern[: wildcard.start()].rpartition("/")[0] if wildcard else pattern
    fs = filesystem(url)
    list_files = _hub_files if url.startswith("hf://") else _s3_files
    return ListedTree(url, pattern, _retried(url, lambda: list_files(fs, url, top)))


def _hub_files(fs: Any, url: str, top: str) -> list[SourceFile]:
    from huggingface_hub import HfApi

    parts = _HUB_URL.fullmatch(url.rstrip("/"))
    if parts is None:
        raise SourceError(f"{url}: expected hf://datasets/OWNER/NAME[@REVISION][/PATH]")
    # Every read names the commit, so a push during the run cannot mix two revisions.
    commit = HfApi().repo_info(
        parts["repo"],
        repo_type=(parts["kind"] or "models").removesuffix("s"),
        revision=unquote(parts["revision"]) if parts["revision"] else None,
    )
    repo = url[: parts.end("repo")]
    pinned = f"{repo}@{commit.sha}"
    start = pinned + top.removeprefix(repo)
    info = fs.info(start)
    files = []
    for entry in [info] if info["type"] == "file" else fs.find(start, detail=True).values():
        inside = entry["name"].partition(f"@{commit.sha}")[2]
        stamp = str(entry["blob_id"])
        files.append(SourceFile(repo + inside, pinned + inside, entry["size"], stamp, commit.sha))
    return files


def _s3_files(fs: Any, url: str, top: str) -> list[SourceFile]:
    return [
        SourceFile(f"s3://{key}", f"s3://{key}", entry["size"], f"{entry['size']}-{entry['ETag']}")
        for key, entry in fs.find(top, detail=True).items()
        if entry["type"] == "file" and not key.endswith("/")
    ]


def _retried(url: str, action: Callable[[], T]) -> T:
    delays = list(RETRY_DELAYS)
    while True:
        try:
            return action()
        except SourceError:
            raise
        except Exception as error:  # each client has its own family of errors
            status = getattr(getattr(error, "response", None), "status_code", None)
            if isinstance(error, FileNotFoundError):
                raise SourceError(f"{url}: no such file or folder") from None
            if isinstance(error, PermissionError) or status in (400, 401, 403, 404):
                lines = [line for line in str(error).splitlines() if line.strip()]
                raise SourceError(f"{url}: {' '.join(lines[:2])}") from None
            if not delays:
                raise TransientError(f"{url}: {cause_of(error)}") from None
        time.sleep(delays.pop(0))


class RemoteReader(io.RawIOBase):
    """Reads block by block, so a dropped connection costs one block and not the file."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._fs = filesystem(file.location)
        self._position = 0
        self._block, self._block_start = b"", 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._position >= self._file.size:
            return 0
        at = self._position - self._block_start
        if not 0 <= at < len(self._block):
            # Blocks grow while the reads are in sequence: a look at the first bytes stays cheap.
            size = 4 * len(self._block) if at == len(self._block) else 0
            end = self._position + min(max(size, _FIRST_BLOCK), _LARGEST_BLOCK)
            self._block = _retried(self._file.path, lambda: self._fetch(min(end, self._file.size)))
            self._block_start, at = self._position, 0
        data = memoryview(self._block)[at : at + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch(self, end: int) -> bytes:
        if self._file.location.startswith("hf://"):
            with self._fs.open(self._file.location, "rb", cache_type="none") as remote:
                remote.seek(self._position)
                data: bytes = remote.read(end - self._position)
        else:
            data = self._fs.cat_file(self._file.location, start=self._position, end=end)
        if len(data) != end - self._position:
            raise OSError(f"asked for {end - self._position} bytes and got {len(data)}")
        return data
