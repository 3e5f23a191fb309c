"""The outcome model that a workspace recalibrates, checked against its settings."""

from typing import Any

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.trained.model import OutcomeModel
from surgest.workspace.paths import Workspace, folder_name
from surgest.workspace.start_from import check_agreement, check_unseen, unpacked


def starting_outcome_model(workspace: Workspace) -> OutcomeModel | None:
    params = workspace.params
    if not (path := params.outcome_model.start_from):
        return None
    with unpacked(workspace, path) as models:
        if not (folder := models / folder_name("outcome_model")).is_dir():
            raise InputError(f"{path}: holds no outcome model to recalibrate")
        start = OutcomeModel.load(folder)
    config = start.config
    if unknown := [name for name in params.outcomes if name not in config.outcomes]:
        raise InputError(f"{path}: has no model of {listed(unknown)}, only of {listed(config.outcomes)}")
    if lacking := [name for name in start.covariates if name not in params.covariates]:
        raise InputError(f"{path}: its outcome model takes {listed(lacking)}, which `covariates` must name")
    pairs: dict[str, tuple[Any, Any]] = {
        "taxonomy": (list(params.taxonomy.gestures), list(config.taxonomy.gestures)),
        "features.first_s": (params.features.first_s, config.first_s),
        "outcome_model.use_covariates": (params.outcome_model.use_covariates, bool(start.covariates)),
    }
    for name, outcome in workspace.described_outcomes.items():
        here, there = (
            {**each.coding(), "horizon": kind_of(each).horizon} for each in (outcome, config.outcomes[name].outcome)
        )
        pairs |= {f"outcomes.{name}.{key}": (here.get(key), there[key]) for key in there}
    check_agreement(path, *({key: both[side] for key, both in pairs.items()} for side in (0, 1)))
    check_unseen(workspace, path, "outcome_model")
    return start
