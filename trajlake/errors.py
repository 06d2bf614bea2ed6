"""Errors that a user can act on. The command line prints them as one line."""


class TrajlakeError(Exception):
    """The root of every error that trajlake raises on purpose."""


class UsageError(TrajlakeError):
    """The call itself is wrong: exit status 2."""


class LakeError(TrajlakeError):
    """The lake cannot be read or written."""


class SourceError(TrajlakeError):
    """One source cannot be read. The other sources go on."""


class TransientError(SourceError):
    """A fault that may pass, so the work is tried again."""


def missing_extra(extra: str, needed_for: str) -> TrajlakeError:
    return TrajlakeError(
        f"{needed_for} needs the '{extra}' extra: in a clone of trajlake, "
        f"run pip install '.[{extra}]'"
    )


def cause_of(error: BaseException) -> str:
    """One line, without the errno and path that an OSError repeats."""
    text = (error.strerror if isinstance(error, OSError) else None) or str(error)
    return text.strip().partition("\n")[0] or type(error).__name__
