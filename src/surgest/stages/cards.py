"""Write a card for each model that will be registered."""

from collections.abc import Sequence
from typing import Any

from surgest.analyses.cards import write_card
from surgest.experiments.kinds.registry import trained_kinds
from surgest.ops.mlflow.model_names import NAMES
from surgest.storage.hashing import hash_paths
from surgest.workspace.best_settings import best_settings
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.validations import HELD_OUT, Filed, filed_validations


def run(workspace: Workspace) -> None:
    mark_folder(workspace.cards)
    filed = filed_validations(workspace)
    for kind in trained_kinds(workspace):
        searched = best_settings(workspace, kind.name).changes
        write_card(
            workspace.cards,
            NAMES[kind.name],
            kind.card_template,
            params=kind.workspace.params,
            searched=searched,
            remedy=kind.remedy(),
            **_validations(filed, kind.name, hash_paths(*kind.folders)),
            **kind.card_facts(),
        )


def _validations(filed: Sequence[Filed], model: str, files_hash: str) -> dict[str, Any]:
    own = [each for each in filed if each.sections_of(model, files_hash)]
    named = [each.name for each in own if each.name != HELD_OUT]
    validations = [
        {
            "name": each.name if each.name in named else None,
            "number": named.index(each.name) + 1 if each.name in named else None,
            "standing": each.summary.standing,
            "figures": {subject: part.as_metrics() for subject, part in each.sections_of(model, files_hash).items()},
        }
        for each in own
    ]
    others = sum(each.summary.models.get(model, files_hash) != files_hash for each in filed)
    return {"validations": validations, "of_other_versions": others}
