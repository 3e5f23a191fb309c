"""The time until an event, which may be censored. Values are signed as in `core.censoring`.

A score is minus the log hazard of a Cox model, and a prediction is the chance of no event by the horizon.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from surgest.cohort.tables.columns import CellFormat
from surgest.cohort.tables.outcome_cells import timed
from surgest.outcomes.kinds.base import MIN_EVENTS, CalibrationTerms, GroupMeasure, OutcomeKind, Words
from surgest.outcomes.measures.curves import calibration_curve, draw_calibration
from surgest.outcomes.measures.kaplan_meier import draw_kaplan_meier, kaplan_meier_curves
from surgest.outcomes.measures.pairs import PairMeasure, censored_concordance
from surgest.outcomes.regression.effect_models import Fit, cox, schoenfeld_p
from surgest.outcomes.regression.links import GroupedHazards, Regression
from surgest.outcomes.regression.objectives import MAX_SCORE, PartialLikelihood
from surgest.outcomes.sample_size.endpoints import Endpoint, TimeToEventEndpoint
from surgest.outcomes.settings import Outcome
from surgest.stats.censoring import times_and_events
from surgest.stats.survival import LifeTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TimeToEvent(OutcomeKind):
    measure, chance = "c_index", 0.5
    calibration_note = (
        "Observed over expected counts the events by the horizon, by Kaplan and Meier's estimate, and the intercept "
        "is a log hazard ratio."
    )
    shown_measures = ("c_index", "uno_c_index", "brier", "calibration_slope")
    gated_measures = ("mean_error",)
    objective = PartialLikelihood
    effect_measure, assumption = "hazard ratio", "proportional hazards"
    effect_sign = -1

    @property
    def cells(self) -> CellFormat:
        return timed(self.outcome.event)

    @property
    def horizon(self) -> float:
        assert self.outcome.horizon, "the outcome has not been settled"
        return self.outcome.horizon

    def settled(self, values: np.ndarray) -> Outcome:
        """The horizon is the median time, or later if that would leave most of the events after it."""
        times, seen = times_and_events(values)
        if self.outcome.horizon or not (seen & (times > 0)).any():
            return self.outcome
        middles = (np.quantile(each, 0.5, method="lower") for each in (times, times[seen & (times > 0)]))
        return self.outcome.model_copy(update={"horizon": float(max(middles))})

    def obstacle(self, values: np.ndarray) -> str | None:
        times, seen = times_and_events(values)
        if not seen.any():
            return "there are no events, since every case is censored"
        if not (times > times[seen].min()).any() and seen[times == times.max()].all():
            return "no case is known to have gone without the event for longer than another"
        if not self.outcome.horizon:
            return "every event is at the time 0"
        return None

    def cohort_obstacle(self, values: np.ndarray) -> str | None:
        if reason := self.obstacle(values):
            return reason
        table = LifeTable.of(values)
        if not table.reaches(self.horizon):
            return f"no case was followed to the horizon, {self.horizon:g}; the longest time is {table.times[-1]:g}"
        if not 0 < (share := table.survival(self.horizon)) < 1:
            return f"{'no' if share else 'every'} case has had its event by {self.horizon:g}; set another horizon"
        return None

    def order(self, values: np.ndarray) -> np.ndarray:
        """The log-rank scores: the events that were expected of a case, less its own."""
        times, seen = times_and_events(values)
        return LifeTable.of(values).cumulative_hazard(times) - seen

    def observed(self, values: np.ndarray) -> np.ndarray:
        table = LifeTable.of(values)
        return table.pseudo_values(values, self.horizon) if table.reaches(self.horizon) else values * np.nan

    def cut(self, values: np.ndarray) -> float:
        return self.horizon

    def above(self, values: np.ndarray, cut: float) -> np.ndarray:
        times, seen = times_and_events(values)
        return np.select([seen & (times <= cut), times >= cut], [0.0, 1.0], np.nan)

    def reference_score(self, targets: np.ndarray, scores: np.ndarray) -> float:
        return float(scores.mean())

    def baseline(self, targets: np.ndarray, scores: np.ndarray) -> tuple[float, ...]:
        """The log cumulative hazard at the horizon that makes the mean prediction the Kaplan-Meier estimate."""
        from scipy.optimize import brentq

        least = 0.5 / len(targets)
        share = LifeTable.of(targets).survival(self.horizon).clip(least, 1 - least)
        reach = MAX_SCORE + np.abs(scores).max()
        return (brentq(lambda level: self.inverse_link(scores, (level,)).mean() - share, -reach, reach),)

    def inverse_link(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray:
        return np.exp(-np.exp(np.minimum(baseline[0] - scores, MAX_SCORE)))

    def private_regression(self, limits: tuple[float, float] | None) -> Regression:
        return GroupedHazards(self.horizon)

    def pair_measures(self, values: np.ndarray) -> dict[str, PairMeasure]:
        return {"c_index": censored_concordance(values), "uno_c_index": censored_concordance(values, self.horizon)}

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return censored_concordance(values).of(predicted)

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        return {"brier": _squared_errors(observed, predicted).mean()}

    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        return -np.log(_cumulative_hazards(predicted)), values, PartialLikelihood

    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        share = self.observed(values).mean()
        return self.baseline(values, -np.log(_cumulative_hazards(predicted)))[0] if 1e-9 < share < 1 - 1e-9 else np.nan

    def observed_over_expected(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """Of events, as in McLernon et al. (2023), though a prediction is the chance of none."""
        return float((1 - self.observed(values).mean()) / max(1 - predicted.mean(), 1e-12))

    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Half the squared deviance residual, with the cohort's shape of the hazard."""
        (times, seen), table = times_and_events(values), LifeTable.of(values)
        shape = table.cumulative_hazard(times) / np.maximum(table.cumulative_hazard(self.horizon), 1e-6)
        expected = np.maximum(_cumulative_hazards(predicted) * shape, 1e-12)
        return expected - seen * (1 + np.log(expected))

    def too_few_cases(self, values: np.ndarray) -> str | None:
        events = times_and_events(values)[1].sum()
        return (
            f"it has {events} events, and validating a model needs about {MIN_EVENTS}" if events < MIN_EVENTS else None
        )

    def endpoint(self, values: np.ndarray) -> Endpoint:
        return TimeToEventEndpoint(float(times_and_events(values)[1].mean()))

    def deciding_groups(self, values: np.ndarray, groups: np.ndarray) -> int:
        """Those that have an event."""
        return len(np.unique(groups[times_and_events(values)[1]]))

    def fit_effect(self, values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
        return cox(values, design, surgeons)

    def assumption_p(self, values: np.ndarray, design: np.ndarray) -> float:
        return schoenfeld_p(values, design)

    def exposure(self, values: np.ndarray) -> np.ndarray:
        return self.order(values) / (2 * self.order(values).std())

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        return rate

    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        from fairlearn.metrics import mean_prediction

        errors, squares = predicted - observed, _squared_errors(observed, predicted)
        return {
            "mean_error": GroupMeasure(mean_prediction, observed, errors, errors, tolerance),
            # It rightly differs between groups whose events are not equally common.
            "brier": GroupMeasure(mean_prediction, observed, squares, squares, None),
        }

    @property
    def words(self) -> Words:
        by = f"by time {self.horizon:g}" if self.outcome.horizon else "by the horizon"
        return Words(
            better={"higher": "a longer time to the event", "lower": "a shorter time to the event"},
            higher="longer ",
            prediction=f"Estimated chance of no event {by}",
            mean=f"share with no event {by}",
            amount="{:.0%}",
            estimate=f"{{:.0%}} chance of no event {by}",
            output=f"the chance of no event {by}, in the unit of the outcome's column",
            cohort=f"of which an estimated {{mean:.0%}} had no event {by}",
            regression="Cox regression",
            private_regression="discrete-time proportional-hazards regression",
            effect="Above 1, the event comes sooner",
            formula=f"The chance of no event {by} is exp(\N{MINUS SIGN}exp(b \N{MINUS SIGN} score))",
            figure="Kaplan-Meier curves and calibration",
            figure_caption=(
                f"Cases are grouped by their prediction. Calibration, the Brier score and Uno's C are of events {by}."
            ),
            association_note=(
                "The two groups only describe the cases, and leave out those censored earlier. The tests use every "
                "case's log-rank score, and d is 2r / √(1 \N{MINUS SIGN} r²)."
            ),
        )

    def show(self, value: float) -> str:
        time, seen = times_and_events(np.array(value))
        return f"{'' if seen else '>'}{time:g}"

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        times, seen = times_and_events(values)
        return {"observed": times, "event": seen.astype(int)}

    def characteristics(self, name: str, values: np.ndarray) -> dict[str, Any]:
        times, seen = times_and_events(values)
        return {f"{name}, time followed": times, f"{name}, event seen": np.where(seen, "yes", "no")}

    def group_names(self, name: str, cut: float) -> tuple[str, str]:
        return f"{name} has no event by {cut:g}", f"{name} has the event by {cut:g}"

    def curves(self, predictions: pd.DataFrame, clusters: np.ndarray, seed: int) -> dict[str, pd.DataFrame]:
        return {
            "calibration": calibration_curve(predictions, clusters, seed, self.observed),
            "kaplan_meier": kaplan_meier_curves(predictions),
        }

    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        figure.set_size_inches(10, 4.6)
        axes = figure.subplot_mosaic("AC\nBC", width_ratios=(3, 2), height_ratios=(4, 1))
        draw_kaplan_meier(axes["A"], axes["B"], curves["kaplan_meier"], self.horizon)
        draw_calibration(axes["C"], curves["calibration"], styles, f"share with no event by {self.horizon:g}")
        return pd.concat(dict(curves), names=["panel", None]).reset_index("panel")


def _cumulative_hazards(predicted: np.ndarray) -> np.ndarray:
    return -np.log(predicted.clip(1e-12, 1 - 1e-12))


def _squared_errors(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Written so that it is linear in the pseudo-values, which are not just 0 and 1."""
    return observed * (1 - 2 * predicted) + predicted**2
