"""The settings of a final model. No other model may take them: the search has seen every fold."""

from surgest.training.search_record import BestSettings
from surgest.training.search_space import Model, changed
from surgest.workspace.paths import Workspace


def best_settings(workspace: Workspace, model: Model) -> BestSettings:
    return BestSettings.read(workspace.best_settings(model))


def for_final_model(workspace: Workspace, model: Model) -> Workspace:
    settings = changed(getattr(workspace.params, model), best_settings(workspace, model).changes)
    return workspace.with_params(**{model: settings})
