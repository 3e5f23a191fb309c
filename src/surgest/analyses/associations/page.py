"""The page of the primary features' effects and of the exploratory scan, and its tables."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from surgest.analyses.associations.answer import associations_answer
from surgest.analyses.associations.figures import forest_figure
from surgest.analyses.outcomes.page import study_keys
from surgest.features.wording import Wording
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.associations import listed_once
from surgest.outcomes.studies.associations import study_associations
from surgest.outcomes.studies.results import AssociationResult
from surgest.rendering.pages import Page
from surgest.rendering.tables import stacked
from surgest.stats.results import Skipped

SHOWN_FEATURES = 20


class ShownScan(NamedTuple):
    """One study of associations, with its whole scan."""

    name: str
    # It is predicted or annotated, or "" for a table of unknown origin.
    timelines: str
    data: StudyData
    result: AssociationResult | Skipped
    scan: pd.DataFrame | None

    @classmethod
    def of(cls, timelines: str, data: StudyData, wording: Wording, seed: int) -> "ShownScan":
        """Run the study, unless its cases cannot be studied."""
        if reason := data.obstacle():
            return cls(data.name, timelines, data, Skipped(reason=reason), None)
        return cls(data.name, timelines, data, *study_associations(data, wording, seed))

    @property
    def top(self) -> pd.DataFrame:
        """Return the rows of the scan that the page shows."""
        return listed_once(self.scan).dropna(subset="p_paper").head(SHOWN_FEATURES)

    @property
    def groups(self) -> tuple[str, str]:
        """Return the headings of the cases with the good outcome, and of those with the poor one."""
        good, poor = self.data.outcome.good_and_poor(self.name, self.data.kind.cut(self.data.values))
        return (f"Good: {good}", f"Poor: {poor}") if self.data.outcome.better else (good, poor)


def associations_page(studies: Sequence[ShownScan], wording: Wording) -> Page:
    by_outcome: dict[str, dict[str, AssociationResult | Skipped]] = {}
    tables: dict[str, list] = {"associations": [], "effects": []}
    for name, timelines, data, result, scan in studies:
        by_outcome.setdefault(name, {})[timelines] = result
        if isinstance(result, AssociationResult):
            keys = study_keys(name, timelines)
            tables["associations"].append((keys, scan if data.outcome.better else _unjudged(scan)))
            tables["effects"] += [(keys, _effects_table(result))] if result.primary else []
    values = {
        "answer": associations_answer(by_outcome),
        "studies": studies,
        "subject": studies[0].data.subject if studies else "gestures",
        "wording": wording,
        "forest_figure": forest_figure,
        "simulated": any(study.data.cases["simulated"].any() for study in studies),
    }
    return Page("analyses/associations/page.html", values, {stem: stacked(parts) for stem, parts in tables.items()})


def _unjudged(scan: pd.DataFrame) -> pd.DataFrame:
    """Return a scan whose columns call neither group good or poor."""
    sides = {"good": "higher", "poor": "lower"}
    return scan.rename(
        columns={f"{old}_{figure}": f"{new}_{figure}" for old, new in sides.items() for figure in ("mean", "sd", "n")}
    )


def _effects_table(result: AssociationResult) -> pd.DataFrame:
    return pd.DataFrame(
        {"feature": name, **effect.model_dump(exclude={"shown", "higher", "higher_is_good"})}
        for name, effect in (result.primary or {}).items()
    )
