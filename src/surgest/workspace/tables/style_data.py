"""Reading the cases that the style model learns from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, cast

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.cohort.splits import Split
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Gesture
from surgest.encoders.encoding import Encoding
from surgest.style.cases import StyleCase, counted_gestures, last_pictures
from surgest.style.model import Vision
from surgest.workspace.params import STYLE_ENCODINGS
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.stored_encodings import load_encoded

MIN_CASES = 4


@dataclass(frozen=True)
class StyleData:
    """The cases that a person annotated from scratch and that have two gestures or more, held-out ones too."""

    table: pd.DataFrame
    cases: dict[str, StyleCase]
    gestures: dict[str, list[Gesture]]
    taxonomy: Taxonomy
    vision: Vision | None

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        params, table = workspace.params, pd.read_parquet(workspace.style_cases).set_index("case_id")
        timelines = timelines_from_table(pd.read_parquet(workspace.annotations))
        encoders, folder = params.style_encoders, workspace.encodings(STYLE_ENCODINGS, annotated=True)
        sees = encoders and table["has_video"].any()
        cases, gestures = {}, {}
        for row in table.itertuples():
            counted, labels = counted_gestures(timelines[row.Index].within(parse_window(row.window)), params.taxonomy)
            if len(labels) > 1:
                cases[row.Index] = StyleCase(labels, row.surgeon, row.task, row.skill, patient=row.operation)
                gestures[row.Index] = counted
                if sees and row.has_video:
                    encoding = Encoding.side_by_side(cast(list[Encoding], load_encoded(folder, encoders, row.Index)))
                    pictures = last_pictures(counted, encoding, params.rate_hz)
                    cases[row.Index] = replace(cases[row.Index], pictures=pictures)
        vision = Vision(encoders=encoders, rate_hz=params.rate_hz) if sees else None
        return cls(table.loc[list(cases)], cases, gestures, params.taxonomy, vision)

    @property
    def studied(self) -> pd.DataFrame:
        return self.table[~self.table["holdout"]]

    @property
    def splits(self) -> list[Split]:
        studied = self.studied
        return [
            Split(fold, tuple(studied.index[studied["fold"] != fold]), (), tuple(test.index))
            for fold, test in studied.groupby("fold")
        ]

    def obstacle(self) -> str | None:
        if len(self.studied) < MIN_CASES or len(self.splits) < 2:
            return f"it needs at least {MIN_CASES} cases that a person annotated from scratch, in two folds or more"
        return None

    def only(self, case_ids: Iterable[str]) -> dict[str, StyleCase]:
        return {case_id: self.cases[case_id] for case_id in case_ids}
