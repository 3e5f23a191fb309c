"""The reasons for a prediction, as sentences. They describe the model and the cohort, never a cause."""

from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome


def with_sentences(reasons: pd.DataFrame, name: str, outcome: Outcome, wording: Wording) -> pd.DataFrame:
    return reasons.assign(text=[_sentence(reason, name, outcome, wording) for reason in reasons.itertuples()])


def good_and_poor(name: str, outcome: Outcome, cut: float) -> tuple[str, str]:
    """What to call the cases with the good and the poor outcome. With no `better`, the higher comes first."""
    higher, lower = kind_of(outcome).group_names(name, cut)
    return (lower, higher) if outcome.better == "lower" else (higher, lower)


def cases_with(name: str, outcome: Outcome) -> str:
    """The cases in which a feature with a positive d is higher."""
    return "cases that go well" if outcome.better else f"cases with {kind_of(outcome).words.higher}{name}"


def _sentence(reason: Any, name: str, outcome: Outcome, wording: Wording) -> str:
    higher, lower = kind_of(outcome).group_names(name, reason.cut)
    of_case, if_higher, if_lower = (
        wording.amount(reason.feature, value) for value in (reason.value, reason.mean_if_higher, reason.mean_if_lower)
    )
    # A differentially private model keeps neither mean.
    known = pd.notna(reason.mean_if_higher) or pd.notna(reason.mean_if_lower)
    return (
        f"{wording.phrase(reason.feature)}: {of_case}, which goes with a {'higher' if reason.shift > 0 else 'lower'} "
        "estimate" + (f" (mean of cases where {higher}: {if_higher}; where {lower}: {if_lower})" if known else "")
    )
