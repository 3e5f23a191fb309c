"""The settings of a final model. No other model may take them: the search has seen every fold."""

from surgest.search.record import BestSettings
from surgest.search.settings import Model, changed
from surgest.workspace import Workspace


def best_settings(workspace: Workspace, model: Model) -> BestSettings:
    return BestSettings.read(workspace.best_settings(model))


def for_final_model(workspace: Workspace, model: Model) -> Workspace:
    settings = changed(getattr(workspace.params, model), best_settings(workspace, model).changes)
    return workspace.with_params(**{model: settings})
