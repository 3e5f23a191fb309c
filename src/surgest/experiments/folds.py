"""The fold runner. Every model is trained through it: in a stage, a search, a learning curve or an audit.

Each fold's result is cached, so that a run which is interrupted goes on where it stopped.
"""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from surgest.cohort.splits import Split
from surgest.ops.ray.jobs import run_jobs
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import Workspace


class Trainable(Protocol):
    """What the fold runner needs of a model. `ModelKind` explains each member."""

    workspace: Workspace
    needs_gpu: ClassVar[bool]

    @property
    def finetunes(self) -> bool: ...

    def fingerprint(self) -> str: ...

    def fit(self, split: Split, seed: int) -> tuple[Any, dict[str, Any]]: ...


@dataclass(frozen=True)
class Fold:
    """One model to train. A final model is a fold with no test cases."""

    # Raise this when an `evaluate` function comes to give other values, so that no cached evaluation is used.
    version: ClassVar[int] = 1

    kind: Trainable
    split: Split
    seed: int
    # A named function of the kind, the trained model and the split. It gives JSON, in which arrays may stand.
    evaluate: Callable[[Any, Any, Split], Any] | None = None
    # Where to save the model, if it is wanted.
    folder: Path | None = None

    def key(self) -> str:
        """Return the name of its entry in the cache."""
        evaluation = self.evaluate and [self.evaluate.__module__, self.evaluate.__qualname__, self.version]
        return hash_values(self.kind.fingerprint(), vars(self.split), self.seed, evaluation, bool(self.folder))


class FoldResult(NamedTuple):
    """What training one fold gave."""

    # The losses by epoch.
    history: dict[str, Any]
    evaluation: Any


def run_folds(folds: Sequence[Fold], description: str) -> list[FoldResult]:
    """Return the folds' results in their order. Any that are not cached train on this machine's cores or on Ray."""
    if not folds:
        return []
    workspace = folds[0].kind.workspace
    # Models are large, and DVC stores them once their stage has ended. So they are kept only until then.
    cache = workspace.checkpoints if any(fold.folder for fold in folds) else workspace.fold_cache
    entries = [cache / fold.key() for fold in folds]
    results = {entry: result for entry in entries if (result := _cached(entry))}
    if missing := {entry: fold for entry, fold in zip(entries, folds, strict=True) if entry not in results}:
        kinds = [fold.kind for fold in missing.values()]
        needs = {"finetunes": any(kind.finetunes for kind in kinds), "needs_gpu": any(kind.needs_gpu for kind in kinds)}
        results |= zip(missing, run_jobs(workspace, _train, list(missing.items()), description, **needs), strict=True)
    for entry, fold in zip(entries, folds, strict=True):
        if fold.folder:
            shutil.copytree(entry / "model", fold.folder, dirs_exist_ok=True)
    return [results[entry] for entry in entries]


def run_fold_here(fold: Fold) -> FoldResult:
    """Return one fold's result, for a job that is on a worker already. It saves no model."""
    entry = fold.kind.workspace.fold_cache / fold.key()
    return _cached(entry) or _train((entry, fold))


def _train(job: tuple[Path, Fold]) -> FoldResult:
    entry, fold = job
    model, history = fold.kind.fit(fold.split, fold.seed)
    if fold.folder:
        shutil.rmtree(entry, ignore_errors=True)
        model.save(entry / "model")
    evaluation = fold.evaluate(fold.kind, model, fold.split) if fold.evaluate else None
    content = json.dumps([hash_paths(entry / "model"), history, evaluation], default=lambda array: array.tolist())
    write_checksummed(entry / "result", content.encode())
    # It goes through JSON even now, so that a result is the same whether or not it was cached.
    return FoldResult(*json.loads(content)[1:])


def _cached(entry: Path) -> FoldResult | None:
    """Return the result in an entry of the cache, or None if that is missing or damaged."""
    if (content := read_checksummed(entry / "result")) is None:
        return None
    model_hash, *result = json.loads(content)
    return FoldResult(*result) if model_hash == hash_paths(entry / "model") else None
