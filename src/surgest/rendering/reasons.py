"""The reasons for a prediction, as sentences. They describe the model and the cohort, never a cause."""

from typing import Any

import pandas as pd

from surgest.features.wording import Wording
from surgest.outcomes.kinds.registry import Outcome, kind_of


def with_sentences(reasons: pd.DataFrame, name: str, outcome: Outcome, wording: Wording) -> pd.DataFrame:
    """Return a table of reasons with each one's `text`."""
    return reasons.assign(text=[_sentence(reason, name, outcome, wording) for reason in reasons.itertuples()])


def _sentence(reason: Any, name: str, outcome: Outcome, wording: Wording) -> str:
    higher, lower = kind_of(outcome).group_names(outcome.titled(name), reason.cut)
    of_case, if_higher, if_lower = (
        wording.amount(reason.feature, value) for value in (reason.value, reason.mean_if_higher, reason.mean_if_lower)
    )
    # A differentially private model keeps neither mean.
    known = pd.notna(reason.mean_if_higher) or pd.notna(reason.mean_if_lower)
    return (
        f"{wording.phrase(reason.feature)}: {of_case}, which goes with a {'higher' if reason.shift > 0 else 'lower'} "
        "estimate" + (f" (mean of cases {higher}: {if_higher}; {lower}: {if_lower})" if known else "")
    )
