"""Refusing to hand on results that the data, the params or surgest itself have since outdated."""

from collections.abc import Iterable

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.experiments.audit_stamp import current_audit
from surgest.ops.dvc.files import stale_stages
from surgest.stages.code import is_recorded
from surgest.workspace.paths import Workspace


def check_current(workspace: Workspace) -> None:
    """Raise an InputError unless running the pipeline again would give the same results."""
    if not workspace.report.is_file():
        raise InputError(f"{workspace.root.absolute()}: has no results; run `dvc repro` in a workspace first")
    if stale := stale_stages(workspace):
        raise InputError(f"the results are stale, since DVC finds changes in {listed(stale)}; run `dvc repro` first")
    if not is_recorded(workspace):
        raise InputError(
            "the results are stale, since another version of surgest made them; run `surgest upgrade` and `dvc repro`"
        )


def check_audits(workspace: Workspace, names: Iterable[str], may_delete: bool = False) -> None:
    """Raise an InputError if one of these audits is stale. With `may_delete`, only its metrics are used."""
    for name in names:
        if not current_audit(workspace, name):
            otherwise = f", or delete {workspace.metrics(name)} to leave it out" if may_delete else ""
            raise InputError(f"the {name} audit is stale; run `make audit-{name}`{otherwise}")
