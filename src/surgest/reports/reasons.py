"""The reasons for a prediction, as sentences. They describe the model and the cohort, never a cause."""

from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome


def with_sentences(reasons: pd.DataFrame, name: str, outcome: Outcome, wording: Wording) -> pd.DataFrame:
    return reasons.assign(text=[_sentence(reason, name, outcome, wording) for reason in reasons.itertuples()])


def outcome_groups(name: str, outcome: Outcome, cut: float) -> tuple[str, str]:
    """What to call the cases with the higher and the lower outcome."""
    higher, lower = (group.format(name=name, cut=cut) for group in kind_of(outcome).words.groups)
    return higher, lower


def _sentence(reason: Any, name: str, outcome: Outcome, wording: Wording) -> str:
    higher, lower = outcome_groups(name, outcome, reason.cut)
    own, if_higher, if_lower = (
        wording.amount(reason.feature, value) for value in (reason.value, reason.mean_if_higher, reason.mean_if_lower)
    )
    return (
        f"{wording.phrase(reason.feature)}: {own}, which goes with a {'higher' if reason.shift > 0 else 'lower'} "
        f"estimate (mean of cases where {higher}: {if_higher}; where {lower}: {if_lower})"
    )
