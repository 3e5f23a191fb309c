"""The settings of a final model. No other model may take them: the search has seen every fold."""

from surgest.training.search_record import BestSettings
from surgest.workspace.paths import Workspace


def best_settings(workspace: Workspace, model: str) -> BestSettings:
    """The live model is never searched, and has no file."""
    path = workspace.best_settings(model)
    return BestSettings.read(path) if model in workspace.params.searchable else BestSettings()
