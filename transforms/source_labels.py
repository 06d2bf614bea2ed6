"""What a source's name and its mapping say about every run in it."""

from functools import lru_cache

from trajlake.transforms.adapters.base import SourceInfo
from trajlake.transforms.labels import release_file, variant_of_name
from trajlake.transforms.model import Trajectory


def is_release_file(file_name: str) -> bool:
    return release_file(file_name) is not None


def apply_source_labels(trajectory: Trajectory, source: SourceInfo) -> None:
    is_root = not trajectory.is_subagent
    if release := release_file(source.file_name):
        # Gateways log aliases, so the name wins over the record.
        trajectory.harness, trajectory.model_override = release.harness, release.model
        trajectory.task_label = release.task_label
        if is_root and trajectory.success is None:
            trajectory.success = True
    if trajectory.variant is None:
        trajectory.variant = _variant_of_path(trajectory.source_path or source.path)


@lru_cache(maxsize=256)
def _variant_of_path(path: str) -> str | None:
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return variant_of_name(f"{folder}/{name.partition('.json')[0]}")
