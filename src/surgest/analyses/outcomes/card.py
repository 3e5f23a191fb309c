"""The card of the outcome model, which follows the items of TRIPOD+AI."""

from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from surgest.analyses.cards import Card
from surgest.analyses.outcomes.answer import study_findings
from surgest.experiments.kinds.outcome import OutcomeModelKind
from surgest.features.wording import Wording
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.studies.results import PredictionResult, PredictionResults
from surgest.outcomes.trained.model import OutcomeModel, TrainedOutcome
from surgest.workspace.paths import Workspace


class CardStudy(NamedTuple):
    """What the model card tells of one outcome."""

    name: str
    trained: TrainedOutcome
    kind: OutcomeKind
    result: PredictionResult
    # The predictor's `specification`.
    model: dict[str, Any]


def outcome_card(workspace: Workspace, results: PredictionResults) -> Card:
    """Return the card of the final model, given the studies behind it."""
    kind, model = OutcomeModelKind(workspace, "outcome_model"), OutcomeModel.load(workspace.outcome_model)
    config, predictors, cases = model.config, model.predictors, pd.read_parquet(workspace.cases)
    studied = cases[~cases["holdout"]]
    facts = {
        "params": workspace.params,
        "remedy": kind.remedy(),
        "study_findings": study_findings,
        "from_recogniser": bool(config.recogniser_hash),
        "version": version("surgest"),
        "wording": Wording(
            config.taxonomy, [name for trained in config.outcomes.values() for name in trained.unreliable]
        ),
        "cohort": {"cases": len(studied), "sites": studied["site"].nunique(), "held_out": cases["holdout"].sum()},
        "studies": [
            CardStudy(
                name,
                trained,
                predictors[name].kind,
                results.of(name, trained.timelines),
                predictors[name].specification(),
            )
            for name, trained in config.outcomes.items()
        ],
    }
    answers = workspace.params.cards.tripod
    return Card(kind.name, kind.folders, "analyses/outcomes/card.html", facts, config.simulated, answers)
