"""The lengths of an operation's phases, as features."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from surgest.core.steps import OUT_OF_BODY
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline

PREFIX = "phase_duration_"


def phase_features(taxonomy: Taxonomy) -> list[str]:
    return [PREFIX + label for label in taxonomy.gestures if label != OUT_OF_BODY]


def with_phase_lengths(table: pd.DataFrame, phases: Mapping[str, Timeline], names: Iterable[str]) -> pd.DataFrame:
    """Add a column for each of these features that is a phase's length. It is NaN where the phases are not known."""

    def length_s(case_id: str, label: str) -> float:
        return sum(each.duration_s for each in phases[case_id] if each.label == label) if case_id in phases else np.nan

    columns = {
        name: np.array([length_s(case_id, name.removeprefix(PREFIX)) for case_id in table.index], float)
        for name in dict.fromkeys(names)
        if name.startswith(PREFIX)
    }
    return table.assign(**columns)
