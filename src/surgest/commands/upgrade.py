"""Bringing a workspace's pipeline files up to date, and saying what the next `dvc repro` will run."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.core.wording import titled_lists
from surgest.migrations.templates import FILES, Merge, merged, record_templates
from surgest.ops.dvc.pipeline import Pipeline, open_repository
from surgest.stages.code import code_files
from surgest.workspace.installation import PACKAGE
from surgest.workspace.lock import only_run
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import count_unencoded

DECODING = {0: "none; the cached encodings are used again", None: "not known until the `cohort` stage has run"}


@dataclass(frozen=True)
class Upgrade:
    updated: list[str]
    # By file, why it was left as it is.
    conflicts: dict[str, str]
    removed_stages: list[str]
    unused_outputs: list[str]
    will_rerun: list[str]
    # Only if an earlier stage gives them other inputs than before.
    may_rerun: list[str]
    # None until the `cohort` stage has listed the videos.
    videos_to_decode: int | None

    def __str__(self) -> str:
        optional: dict[str, Sequence[str]] = {
            "Files left as they are": [f"{name}, since {cause}" for name, cause in self.conflicts.items()],
            "Stages that are renamed or gone": self.removed_stages,
            "Results that no stage uses now, and that you may delete": self.unused_outputs,
        }
        sections = {
            "Files to bring up to date": self.updated,
            **{title: own for title, own in optional.items() if own},
            "Stages that the next `dvc repro` will rerun": self.will_rerun,
            "Stages that rerun only if those change their inputs": self.may_rerun,
            "Videos to decode": [DECODING.get(self.videos_to_decode, str(self.videos_to_decode))],
        }
        return titled_lists(sections)


def upgrade_workspace(workspace: Path | str = ".", *, dry_run: bool = False, resolved: bool = False) -> Upgrade:
    """Merge this surgest's dvc.yaml, Makefile and ignore files into the workspace's, and keep the user's edits.

    A file that cannot be merged is left as it is, with NAME.new beside it. `resolved` says that such files have since
    been merged by hand. `dry_run` changes nothing. No stage is run.
    """
    own = Workspace(workspace)
    if not (own.root / "dvc.yaml").is_file() or not own.params_file.is_file():
        raise InputError(f"{own.root.absolute()}: is no workspace, since it lacks dvc.yaml or params.yaml")
    with nullcontext() if dry_run else only_run(own, "upgrade", without_dvc=True), open_repository(own.root) as repo:
        merges = {name: merged(own.root, name, resolved) for name in FILES}
        merges["dvc.yaml"], pipeline = _accepted(repo, merges["dvc.yaml"])
        will_rerun, may_rerun = pipeline.reruns(code_files())
        upgrade = Upgrade(
            updated=[name for name, each in merges.items() if not each.conflict and each.after != each.before],
            conflicts={name: each.conflict for name, each in merges.items() if each.conflict},
            removed_stages=pipeline.removed_stages,
            unused_outputs=[str(each.relative_to(repo.root_dir)) for each in pipeline.unused_outputs if each.exists()],
            will_rerun=will_rerun,
            may_rerun=may_rerun,
            videos_to_decode=count_unencoded(own) if "encode" in will_rerun + may_rerun else 0,
        )
        if not dry_run:
            # In this order, a run that is stopped can be repeated.
            for name in (*upgrade.updated, *upgrade.conflicts):
                merges[name].write()
            pipeline.write_lock()
            # The link may lead to an older installation that still exists, in which DVC would see no change.
            if own.installed.resolve() != PACKAGE.parent.resolve():
                own.installed.unlink(missing_ok=True)
            record_templates(own.root, tuple(name for name in FILES if name not in upgrade.conflicts))
    return upgrade


def _accepted(repo: Any, merge: Merge) -> tuple[Merge, Pipeline]:
    """Lines can merge cleanly into a pipeline that does not work. That is a conflict too."""
    if not merge.conflict and merge.after != merge.before:
        try:
            pipeline = Pipeline(repo, merge.after)
            for path in pipeline.unused_outputs:
                if readers := pipeline.readers(path):
                    raise InputError(
                        f"{readers[0]} reads {path.relative_to(repo.root_dir)}, which no stage would write"
                    )
            return merge, pipeline
        except InputError as error:
            merge = replace(merge, conflict=str(error))
    return merge, Pipeline(repo, merge.before)
