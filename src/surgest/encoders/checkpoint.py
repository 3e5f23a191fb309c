"""A checkpoint on disk, as params.yaml names it. It is known by the hash of its content."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat, model_validator

from surgest.core.errors import InputError
from surgest.core.settings import Settings
from surgest.storage.hashing import hash_file

# Where this process has seen each content. A model names its checkpoint from its workspace, and may run elsewhere.
_SEEN: dict[str, Path] = {}


class Checkpoint(Settings):
    """The weights of a timm or torchvision architecture. A path alone stands for its `file`."""

    # A `.pth` or safetensors file, by its path from the workspace.
    file: str
    # The keys and the prefix under which the weights lie, such as `teacher.backbone`. Null finds them.
    under: str | None = None
    # The mean of red, green and blue that it was trained with, from 0 to 1. Null takes the architecture's.
    mean: tuple[float, float, float] | None = None
    # Their standard deviation.
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    # The file's hash. It is filled in when params.yaml is read, so that a changed file is encoded again.
    sha256: str | None = None

    def content_hash(self) -> str:
        return self.sha256 or _hash_of(self.located())

    def located(self) -> Path:
        """Return the path of a file with its content, or raise an InputError that says what to bring."""
        named = Path(self.file).expanduser()
        for path in _SEEN.get(self.sha256 or "", named), named:
            if path.is_file() and self.sha256 in (None, _hash_of(path)):
                return path
        if not self.sha256:
            raise InputError(f"{self.file}: is named under `weights`, but there is no such file")
        raise InputError(
            f"{self.file}: is missing, or is not the checkpoint that this model needs, whose SHA-256 is {self.sha256}; "
            "put that file there, or train the model again"
        )

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"file": str(given)} if isinstance(given, str | Path) else given


def checkpoint_files(params: Any) -> list[Path]:
    """Return the path, from the workspace, of each checkpoint that the content of a params.yaml names."""
    return [Path(weights["file"]).expanduser() for weights in _checkpoints(params)]


def pin_checkpoints(params: Any, root: Path) -> None:
    """Add its file's hash to each checkpoint in the content of a params.yaml. A missing file is an error once read."""
    for weights, path in zip(_checkpoints(params), checkpoint_files(params), strict=True):
        if (root / path).is_file():
            weights.setdefault("sha256", _hash_of(root / path))


def _checkpoints(given: Any) -> Iterator[dict[str, Any]]:
    """Yield the `weights` of each encoder in nested settings, after making a mapping of a bare path."""
    if isinstance(given, dict) and "model" in given:
        if isinstance(given.get("weights"), str):
            given["weights"] = {"file": given["weights"]}
        if isinstance(weights := given.get("weights"), dict) and isinstance(weights.get("file"), str):
            yield weights
    for inner in given.values() if isinstance(given, dict) else given if isinstance(given, list) else ():
        yield from _checkpoints(inner)


def _hash_of(path: Path) -> str:
    status = (path := path.absolute()).stat()
    _SEEN[content := _hash_of_version(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)] = path
    return content


@cache
def _hash_of_version(path: Path, *status: int) -> str:
    return hash_file(path)
