"""DVC's view of a dvc.yaml that need not be on disk yet. Its command line can only read the file."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from operator import itemgetter
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.runtime.offline import stay_offline
from surgest.storage.files import atomic_write
from surgest.workspace.paths import Workspace

stay_offline()

from dvc.dvcfile import ProjectFile  # noqa: E402
from dvc.exceptions import DvcException  # noqa: E402
from dvc.repo import Repo  # noqa: E402
from dvc.repo.index import Index  # noqa: E402
from dvc.utils.serialize import dump_yaml, parse_yaml  # noqa: E402
from networkx import topological_sort  # noqa: E402
from voluptuous import Invalid  # noqa: E402

# These two only keep the hashes in .surgest/code current.
BOOKKEEPING = ("link", "code")


@contextmanager
def open_repository(root: Path) -> Iterator[Repo]:
    try:
        with Repo(str(root.resolve())) as repo:
            yield repo
    except DvcException as error:
        raise InputError(f"{root.absolute()}: DVC cannot read this workspace: {error}") from error


class Pipeline:
    """The stages of `text`, with what dvc.lock knows of their outputs, also under a stage's former name."""

    def __init__(self, repo: Repo, text: str) -> None:
        self._root = Path(repo.root_dir)
        others = [stage for stage in repo.index.stages if Path(stage.path) != self._root / "dvc.yaml"]
        self._old_lock = ProjectFile(repo, str(self._root / "dvc.yaml")).lockfile_contents
        try:
            self._lock = self._carried_over(self._stages(repo, text, {}))
            self._graph = Index(repo, [*others, *self._stages(repo, text, self._lock)]).graph
        except (DvcException, Invalid) as error:
            raise InputError(f"DVC refuses the pipeline: {error}") from error

    @property
    def removed_stages(self) -> list[str]:
        return [name for name in self._old_lock.get("stages", {}) if name not in self._lock["stages"]]

    @property
    def unused_outputs(self) -> list[Path]:
        """Return the paths that a stage once wrote, and that none writes now."""
        written = [Path(out.fs_path) for stage in self._graph for out in stage.outs]
        ours = filter(_is_ours, self._old_lock.get("stages", {}).values())
        former = (self._root / path for path in _outputs(ours))
        return sorted(path for path in former if not any(_overlap(path, each) for each in written))

    def readers(self, path: Path) -> list[str]:
        return [
            stage.addressing for stage in self._graph if any(Path(d.fs_path).is_relative_to(path) for d in stage.deps)
        ]

    def reruns(self, code: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Return the stages that will run, and those that will if an earlier one gives them other inputs.

        `code` holds the files that the `code` stage is about to write, by their names.
        """
        hashes = {
            Workspace(self._root).code / name: hashlib.md5(text.encode()).hexdigest() for name, text in code.items()
        }

        def has_changed(dep: Any) -> bool:
            return hashes[path] != dep.hash_info.value if (path := Path(dep.fs_path)) in hashes else bool(dep.status())

        certain, possible = list[str](), list[str]()
        # The graph's edges point upstream.
        for stage in topological_sort(self._graph.reverse(copy=False)):
            if stage.is_data_source or stage.frozen or stage.addressing in BOOKKEEPING:
                continue
            if (
                stage.changed_stage()
                or stage.is_callback
                or stage.always_changed
                or any(map(has_changed, stage.deps))
                or any(out.status() for out in stage.outs)
            ):
                certain.append(stage.addressing)
            elif any(each.addressing in certain + possible for each in self._graph.successors(stage)):
                possible.append(stage.addressing)
        return certain, possible

    def write_lock(self) -> None:
        if self._lock != self._old_lock:
            with atomic_write(self._root / "dvc.lock") as partial:
                dump_yaml(partial, self._lock)

    def _stages(self, repo: Repo, text: str, lock: dict[str, Any]) -> list[Any]:
        file = ProjectFile(repo, str(self._root / "dvc.yaml"))
        file.contents, file.lockfile_contents = file.SCHEMA(parse_yaml(text, file.path)), lock
        return list(file.stages.values())

    def _carried_over(self, stages: list[Any]) -> dict[str, Any]:
        """Return the lock file with each output under the stage that now writes it.

        Otherwise `dvc pull` would miss a stored search, and `dvc gc` would drop it.
        """
        old, names = self._old_lock.get("stages", {}), {stage.name for stage in stages}
        entries = {name: entry for name, entry in old.items() if name in names or not _is_ours(entry)}
        outputs = _outputs(old.values())
        for stage in stages:
            if outs := [outputs[out.def_path] for out in stage.outs if out.def_path in outputs]:
                former = next(entry for entry in old.values() if outs[0] in entry.get("outs", ()))
                entries[stage.name] = deepcopy(
                    old.get(stage.name, former) | {"outs": sorted(outs, key=itemgetter("path"))}
                )
        return self._old_lock | {"stages": entries} if old else self._old_lock


def _is_ours(entry: Mapping[str, Any]) -> bool:
    return "surgest stage " in str(entry["cmd"])


def _outputs(entries: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {out["path"]: out for entry in entries for out in entry.get("outs", ())}


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
