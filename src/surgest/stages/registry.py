"""Log the training runs to MLflow and register their models.

A stage of its own, because DVC skips a training stage whose result it has cached, side effects and all.
"""

import logging
from importlib.metadata import version

from surgest.experiments.audit_stamp import AUDITS, current_audit
from surgest.experiments.candidates import candidates
from surgest.ops.dvc import raw_data_version
from surgest.ops.git import current_commit, has_uncommitted_changes
from surgest.ops.registry import Registry
from surgest.ops.tracking import Run, log_once, register
from surgest.training.search_record import Search
from surgest.workspace.paths import Workspace, mark_folder

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    registry, commit = Registry(workspace), current_commit(workspace.root) or "none"
    tags = {
        "git_commit": commit,
        "mlflow.source.git.commit": commit,
        "git_uncommitted_changes": str(has_uncommitted_changes(workspace.root)).lower(),
        "raw_data_version": raw_data_version(workspace) or "none",
        "surgest_version": version("surgest"),
    }
    audits = [workspace.reports / f"metrics/{name}.json" for name in AUDITS if current_audit(workspace, name)]
    for candidate in candidates(workspace).values():
        name, kind = candidate.run.name, candidate.kind
        (found, *_) = registry.versions(name, identity=candidate.tags["identity"]) or [
            register(registry, candidate.run, kind.served_by, kind.folders, tags | candidate.tags, candidate.evidence())
        ]
        # Each time, since authors add to a card, and audits come later.
        registry.attach(found, workspace.cards.glob(f"{name}.*"), "card")
        registry.attach(found, audits, "audits")
        logger.info("This is version %s of %s.", found.version, name)
    for model in workspace.params.searchable:
        if (search := Search.read(workspace.search(model))).trials:
            log_once(_search_run(model, search), search.basis, tags, registry.experiment_id)
    _mark(workspace)


def _search_run(model: str, search: Search) -> Run:
    trials = [
        Run(f"trial-{number}", trial.changes, {"score": [each["score"] for each in trial.figures]})
        for number, trial in enumerate(search.trials, start=1)
    ]
    best = search.best or search.trials[0]
    params = {"measure": search.measure, "folds": search.folds, "best": best.changes}
    return Run(f"search-{model}", params, {"best_score": best.figures[-1]["score"]}, trials)


def _mark(workspace: Workspace) -> None:
    """The stage's outputs, which make DVC run it again once the store is deleted or the workspace moved."""
    workspace.mlflow_database.touch()
    mark_folder(workspace.mlflow_artifacts)
    workspace.artifacts_link.unlink(missing_ok=True)
    workspace.artifacts_link.symlink_to(workspace.mlflow_artifacts.resolve())
