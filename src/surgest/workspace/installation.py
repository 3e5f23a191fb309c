"""Where this surgest is installed, and a hash of its source."""

from pathlib import Path

from surgest.storage.hashing import hash_file, hash_values

PACKAGE = Path(__file__).parents[1]


def source_hash() -> str:
    """Return a hash of every file of the package. It is the same for a checkout and for the wheel made from it."""
    paths = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("[!.]*") if path.is_file())
    source = (path for path in paths if path.parts[0] != "template" and "__pycache__" not in path.parts)
    return hash_values({path.as_posix(): hash_file(PACKAGE / path) for path in source})
