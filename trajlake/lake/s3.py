"""A lake on S3-compatible storage. There is no lock: the commit is a conditional write."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from trajlake.errors import LakeError, cause_of
from trajlake.lake.layout import MANIFEST
from trajlake.lake.store import Store
from trajlake.sources.remote import filesystem

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_LOST_THE_RACE = {"PreconditionFailed", "ConditionalRequestConflict"}


class S3Store(Store):
    excludes_other_writers = False

    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        self._fs = filesystem(location)
        self._bucket, self._manifest_key, _ = self._fs.split_path(self.url(MANIFEST))

    def open(self, path: str) -> BinaryIO:
        stream: BinaryIO = self._fs.open(self.url(path), "rb", block_size=8 << 20)
        return stream

    def list(self, folder: str) -> dict[str, int]:
        prefix = self.root.removeprefix("s3://") + "/"
        found = self._fs.find(self.url(folder), detail=True)
        return {key.removeprefix(prefix): entry["size"] for key, entry in found.items()}

    def draft(self, path: str) -> Path:
        return Path(tempfile.gettempdir(), f"trajlake-{os.urandom(8).hex()}.draft")

    def keep(self, draft: Path, path: str) -> None:
        try:
            self._fs.put_file(str(draft), self.url(path))
        finally:
            draft.unlink()

    def publish(self, moves: dict[str, str]) -> None:
        for staged, path in moves.items():
            self._fs.cp_file(self.url(staged), self.url(path))

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._fs.rm_file(self.url(path))

    def read_manifest(self) -> tuple[bytes, str] | None:
        from botocore.exceptions import BotoCoreError
        from s3fs.utils import FileExpired

        while True:
            try:
                # The file object reads only the version whose ETag it was opened with.
                with self._fs.open(self.url(MANIFEST), "rb") as file:
                    return file.read(), file.details["ETag"]
            except FileNotFoundError:
                return None
            except FileExpired:
                continue
            except (OSError, BotoCoreError) as error:
                raise LakeError(f"{self.root}: {cause_of(error)}") from None

    def swap_manifest(self, data: bytes, version: str | None) -> str:
        condition = {"IfNoneMatch": "*"} if version is None else {"IfMatch": version}
        try:
            answer = self._fs.call_s3(
                "put_object", Bucket=self._bucket, Key=self._manifest_key, Body=data, **condition
            )
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code not in _LOST_THE_RACE and not isinstance(error, FileExistsError):
                raise
            # A retried request can lose to its own first try.
            if (current := self.read_manifest()) and current[0] == data:
                return current[1]
            raise LakeError(
                f"{self.root}: another trajlake process committed first, and this one "
                "changed nothing; run it again"
            ) from None
        return str(answer["ETag"])

    def lock(self, wait_seconds: float) -> AbstractContextManager[None]:
        return nullcontext()

    def attach(self, connection: "DuckDBPyConnection") -> None:
        connection.register_filesystem(self._fs)

    @contextmanager
    def write_errors(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError

        with super().write_errors():
            try:
                yield
            except BotoCoreError as error:
                raise OSError(str(error)) from error
