"""Write a card for each model that will be registered."""

from surgest.analyses.cards import write_card
from surgest.analyses.registry import MENU, analyses
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    mark_folder(workspace.cards)
    for analysis in analyses():
        for card in analysis.cards(workspace):
            write_card(workspace, card, MENU)
