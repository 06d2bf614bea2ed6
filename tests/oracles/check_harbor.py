"""Harbor's validator on an ATIF export. Arguments: the folder, and how many rows it has."""

import sys
from pathlib import Path

from harbor.utils.trajectory_validator import TrajectoryValidator

paths = sorted(Path(sys.argv[1]).rglob("*.json"))
assert len(paths) == int(sys.argv[2]) > 0
for path in paths:
    validator = TrajectoryValidator()
    assert validator.validate(path), (path.name, validator.get_errors())
print(f"  Harbor accepts all {len(paths)} documents")
