"""An outcome in ordered grades. A value is its level's place from 0, and a prediction is the expected place.

A score is the log-odds of a higher level, by proportional odds.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from surgest.cohort.tables.columns import CellFormat
from surgest.cohort.tables.outcome_cells import graded
from surgest.outcomes.kinds.base import MIN_EVENTS, Words, even_cut
from surgest.outcomes.kinds.scale import Scale
from surgest.outcomes.measures.curves import calibration_curve, draw_calibration, prediction_groups
from surgest.outcomes.measures.pairs import PairMeasure, concordance, rank_correlation
from surgest.outcomes.regression.effect_models import Fit, brant_p, proportional_odds
from surgest.outcomes.regression.links import ProportionalOdds, Regression
from surgest.outcomes.regression.objectives import CumulativeLogit
from surgest.outcomes.sample_size.endpoints import Endpoint, OrdinalEndpoint

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ordinal(Scale):
    measure, chance = "c_index", 0.5
    calibration_note = (
        "Observed over expected is the ratio of the mean levels, and the intercept is their difference. "
        "Net benefit splits the levels where the development cohort's split most evenly."
    )
    shown_measures = ("c_index", "spearman", "mae", "calibration_slope")
    objective = CumulativeLogit
    effect_measure, assumption = "odds ratio", "proportional odds"

    @property
    def cells(self) -> CellFormat:
        return graded(self.outcome.levels)

    def obstacle(self, values: np.ndarray) -> str | None:
        return None if np.ptp(values) else f"every case has the same level, {self.show(values[0])}"

    def reference_score(self, targets: np.ndarray, scores: np.ndarray) -> float:
        return float(scores.mean())

    def baseline(self, targets: np.ndarray, scores: np.ndarray) -> tuple[float, ...]:
        return tuple(CumulativeLogit(targets, np.arange(len(self.outcome.levels) - 1)).intercepts(scores))

    def inverse_link(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray:
        return expit(scores[:, None] + baseline).sum(axis=1)

    def level_chances(self, scores: np.ndarray, baseline: tuple[float, ...]) -> dict[str, np.ndarray]:
        at_least = expit(np.array([np.inf, *baseline, -np.inf])[:, None] + scores)
        return dict(zip(self.outcome.levels, at_least[:-1] - at_least[1:], strict=True))

    def private_regression(self, limits: tuple[float, float] | None) -> Regression:
        return ProportionalOdds(len(self.outcome.levels))

    def pair_measures(self, values: np.ndarray) -> dict[str, PairMeasure]:
        return {"c_index": concordance(values), "spearman": rank_correlation(values)}

    def dichotomy(
        self, values: np.ndarray, predicted: np.ndarray, chances: Mapping[str, np.ndarray], cut: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.above(values, cut), np.sum([chances[level] for level in self.outcome.levels[int(cut) + 1 :]], 0)

    def too_few_cases(self, values: np.ndarray) -> str | None:
        above = int((values > even_cut(values)).sum())
        rarer = min(above, len(values) - above)
        reason = (
            f"its most even split leaves {rarer} cases on one side, and validating a model needs about {MIN_EVENTS}"
        )
        return reason if rarer < MIN_EVENTS else None

    def endpoint(self, values: np.ndarray) -> Endpoint:
        counts = np.bincount(values.astype(int), minlength=len(self.outcome.levels))
        return OrdinalEndpoint(tuple(counts / len(values)))

    def fit_effect(self, values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
        return proportional_odds(values, design, surgeons)

    def assumption_p(self, values: np.ndarray, design: np.ndarray) -> float:
        return brant_p(values, design)

    @property
    def words(self) -> Words:
        levels = self.outcome.levels
        scale = f"counted from 0 for “{levels[0]}” to {len(levels) - 1} for “{levels[-1]}”"
        return Words(
            better={"higher": f"a level nearer “{levels[-1]}”", "lower": f"a level nearer “{levels[0]}”"},
            higher="a higher level of ",
            prediction=f"Expected level, {scale}",
            mean="mean level",
            amount="{:.1f}",
            estimate=f"{{:.1f}} on a scale of 0 to {len(levels) - 1}",
            output=f"the chance of each level, and the expected level, {scale}",
            cohort="with a mean level of {mean:.2f}",
            regression="proportional-odds regression",
            effect="Above 1, a higher level is more likely",
            formula="The chance of a level above the k-th is 1 / (1 + exp(\N{MINUS SIGN}(score + b))), with the k-th b",
            figure="Levels by prediction, and calibration",
            figure_caption=f"Cases are grouped by their prediction. Levels are {scale}.",
            association_note=self.association_note,
        )

    def show(self, value: float) -> str:
        return self.outcome.levels[int(value)]

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        return {"observed": values, "level": [self.show(value) for value in values]}

    def characteristics(self, name: str, values: np.ndarray) -> dict[str, Any]:
        return {name: pd.Categorical([*map(self.show, values)], self.outcome.levels)}

    def curves(self, predictions: pd.DataFrame, clusters: np.ndarray, seed: int) -> dict[str, pd.DataFrame]:
        return {"calibration": calibration_curve(predictions, clusters, seed)}

    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        from matplotlib import colormaps

        calibration, levels = curves["calibration"], self.outcome.levels
        shares = pd.crosstab(prediction_groups(predictions), predictions["value"].to_numpy(), normalize="index")
        shares = shares.reindex(columns=range(len(levels)), fill_value=0).set_axis(levels, axis="columns")
        figure.set_size_inches(9, 3.6)
        bars, calibrated = figure.subplots(1, 2, width_ratios=(3, 2))
        colours, tops = colormaps["Blues"](np.linspace(0.2, 0.95, len(levels))), shares.cumsum(axis="columns")
        drawn = [
            bars.bar(shares.index, shares[level], bottom=tops[level] - shares[level], color=colour)
            for level, colour in zip(levels, colours, strict=True)
        ]
        bars.set_xticks(shares.index, [f"{each:.2f}" for each in calibration["predicted"]], fontsize=8)
        bars.set(title="Discrimination", xlabel="The group's expected level", ylabel="Share of its cases")
        bars.legend(drawn[::-1], levels[::-1], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        draw_calibration(calibrated, calibration, styles, "level")
        return calibration.join(shares.add_prefix("share of "))
