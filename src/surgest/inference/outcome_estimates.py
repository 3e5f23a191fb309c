"""What the outcome model says of one analysed case, as outcome.json has it."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import pandas as pd

from surgest.core.timeline import Timeline, Window
from surgest.features.moments import counted_parts
from surgest.features.records import Records, records_needed
from surgest.features.wording import Wording
from surgest.inference.feedback import Standing, standing
from surgest.outcomes.kinds.registry import Outcome
from surgest.outcomes.learners.covariates import PREFIX, titled
from surgest.outcomes.trained.model import CrossValidation, OutcomeModel, TrainedOutcome
from surgest.rendering.reasons import with_sentences
from surgest.stats.results import Inline, Number, Result

RECORDS = {
    "phases": "the lengths of the phases, and gives no estimate without",
    "sensors": "motion metrics, and gives no estimate without. Give a sensor table with --sensors",
    "tracks": "further tracks, and gives no estimate without. Give them with --tracks",
}


class Reason(Result):
    """One feature that the model leaned on, and how far it moved the prediction."""

    feature: str
    value: Number
    shift: float
    text: str


class OutcomeEstimate(Result):
    """What the model says of one outcome of one case. The prediction is None where none may be given."""

    outcome: Annotated[Outcome, Inline(Outcome.known_keys)]
    prediction: float | None
    # The chance of each level, where the prediction sums up several.
    chances: dict[str, float] | None = None
    reasons: list[Reason]
    standing: Standing | None
    cohort_mean: float
    cross_validation: CrossValidation


def outcome_estimates(
    model: OutcomeModel,
    features: pd.DataFrame,
    clinical: pd.DataFrame,
    records: Records,
    timeline: Timeline,
    window: Window,
    warnings: list[str],
    *,
    unfamiliar: bool,
    shared: bool,
) -> dict[str, OutcomeEstimate]:
    """Return each outcome's estimate by name, and add to `warnings`. `features` and `clinical` have one row."""
    predictions, taxonomy, outcomes = model.predict(features, clinical).iloc[0], model.config.taxonomy, {}
    counted, span_s = counted_parts(timeline, taxonomy, window, model.config.first_s), features["span_s"].item()
    for name, trained in model.config.outcomes.items():
        predictor, inputs = model.predictors[name], trained.inputs(features, clinical)
        lacking = records.lacking(features.index[0], predictor.gesture_features)
        # A record from which none of the model's features can be computed is as good as missing.
        if predictor.lacks_features(features).item() and pd.notna(span_s):
            lacking = records_needed(predictor.gesture_features)
        title = trained.outcome.titled(name)
        obstacles = _obstacles(trained, span_s, model.config.first_s, clinical, lacking)
        warnings += [f"The model of {title} {each}." for each in obstacles]
        comparable = not (unfamiliar or obstacles)
        trusted = comparable and trained.beats_chance
        if not trained.beats_chance:
            warnings.append(
                f"The model of {title} is not shown to predict better than chance, so it gives no estimate."
            )
        reasons = with_sentences(
            predictor.reasons(inputs),
            name,
            trained.outcome,
            Wording(taxonomy, trained.unreliable, partial(titled, trained.dictionary)),
        )
        # A copy that is to be shared says nothing of the patient.
        reasons = reasons[~(reasons["feature"].str.startswith(PREFIX) & shared)]
        chances = {level: each.item() for level, each in predictor.level_chances(inputs).items()}
        outcomes[name] = OutcomeEstimate(
            outcome=trained.outcome,
            prediction=predictions[name] if trusted else None,
            chances=chances if chances and trusted else None,
            reasons=reasons[list(Reason.model_fields)].to_dict("records") if trusted else [],
            standing=standing(name, trained, features.iloc[0], counted, taxonomy) if comparable else None,
            cohort_mean=trained.cohort_mean,
            cross_validation=trained.cross_validation,
        )
        if trusted and (trained.timelines == "annotated" or (timeline and not model.config.recogniser_hash)):
            source = "annotated" if trained.timelines == "annotated" else "another model's"
            warnings.append(
                f"The model of {title} learned from {source} timelines and is used here on a predicted one, "
                "so it may do worse than its cross-validation says."
            )
    return outcomes


def _obstacles(
    trained: TrainedOutcome, span_s: float, first_s: float | None, clinical: pd.DataFrame, records: Sequence[str]
) -> list[str]:
    """Return why a model gives no estimate for the case, each reason as the end of a sentence about the model."""
    obstacles = []
    if first_s and pd.isna(span_s):
        obstacles.append(f"gives no estimate for this case, since it ended before the first {first_s:g} s were over")
    elif not trained.knows_length(span_s):
        shortest_s, longest_s = trained.span_range_s
        obstacles.append(
            f"learned from cases of {shortest_s:.0f} to {longest_s:.0f} s, so it gives no estimate for this one. "
            "Choose the same step of the operation with --window"
        )
    if lacking := [each for each, lacks in trained.lacks_covariates(clinical).iloc[0].items() if lacks]:
        obstacles.append(
            f"takes the patient's {', '.join(map(trained.dictionary.title, lacking))}, and gives no estimate without. "
            "Give a table of them with --covariates"
        )
    return obstacles + [f"takes {RECORDS[each]}" for each in records]
