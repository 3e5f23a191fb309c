"""Write a card for each model that will be registered."""

from surgest.experiments.kinds.registry import trained_kinds
from surgest.ops.model_names import NAMES
from surgest.reports.cards import write_card
from surgest.workspace.best_settings import best_settings
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    mark_folder(workspace.cards)
    for kind in trained_kinds(workspace):
        searched = best_settings(workspace, kind.name).changes
        write_card(
            workspace.cards,
            NAMES[kind.name],
            kind.card_template,
            params=workspace.params,
            searched=searched,
            remedy=kind.remedy(),
            **kind.card_facts(),
        )
