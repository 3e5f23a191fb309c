"""The settings of a final model. No other model may take them: the search has seen every fold."""

from surgest.migrations.documents import migrated_search
from surgest.storage.schema import stored_content
from surgest.training.search_record import BestSettings, Search
from surgest.workspace.paths import Workspace


def best_settings(workspace: Workspace, model: str) -> BestSettings:
    """Return what a final model takes from its search, which is nothing if it cannot be searched."""
    path = workspace.best_settings(model)
    return BestSettings.read(path) if model in workspace.params.searchable else BestSettings()


def stored_search(workspace: Workspace, model: str) -> Search:
    """Return a model's last search, with a `start` that can be compared with `Params.hash_of`."""
    path, params = workspace.search(model), workspace.params
    began_from = params.model_dump(include=params.sections_of(model)), params.taxonomy.gestures, params.hash_of(model)
    return Search.parse(migrated_search(stored_content(path, Search.max_bytes), *began_from), path)
