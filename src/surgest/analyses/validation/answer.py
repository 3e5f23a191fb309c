"""Whether a frozen model holds on cases that it never saw, in one cohort or in several."""

import math

from surgest.analyses.outcomes.answer import against_chance
from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import kind_of, measure_named
from surgest.outcomes.measures.measure import ACCURACY, CALIBRATION_INTERCEPT
from surgest.rendering.answer import INTERVALS, Answer
from surgest.rendering.formatting import between, has_interval, in_sentence, joined, number
from surgest.validation.combined import CombinedResult
from surgest.validation.development import RECOGNITION
from surgest.validation.results import ScoredOutcome, ScoredRecognition, ValidationResult


def validation_answer(result: ValidationResult) -> Answer:
    parts = [(RECOGNITION, result.recognition), *result.outcomes.items()]
    if not (scored := [(name, part) for name, part in parts if isinstance(part, ScoredRecognition | ScoredOutcome)]):
        return Answer(
            "Too few cases are held out to validate the final models on them."
            if result.cases and result.held_out
            else "The final models have not been validated on these cases."
            if result.cases
            else "No case is held out, so only cross-validation has tested the models here.",
            next_step="Put yes in a column `holdout` of the case table for new cases, or run `surgest validate` on "
            "another hospital's.",
        )
    details, worse, is_off_level, is_compared = [], [], False, False
    for name, scores in scored:
        headline = kind_of(scores.outcome).headline if isinstance(scores, ScoredOutcome) else None
        measure, decimals = (headline, 2) if headline else (ACCURACY, 1)
        sentence = f"For {name}, the {in_sentence(measure.title)} is {between(*scores[measure], decimals)} in "
        sentence += counted(scores.cases, "case") + (against_chance(scores, headline) if headline else "")
        if (before := scores.development) and measure in before and not math.isnan(before[measure].value):
            is_compared = True
            sentence += f". In development it was {number(before[measure].value, decimals)}"
            worse += [name] if scores[measure].lies_below(before[measure].value) else []
        if headline and ((intercept := scores[CALIBRATION_INTERCEPT]).lies_above(0) or intercept.lies_below(0)):
            sentence += ". Its predictions are too high or too low on average, and need recalibrating before use"
            is_off_level = True
        details.append(f"{sentence}.")
    cases = "the held-out cases" if result.held_out else "this cohort"
    if worse:
        verdict = f"On {cases}, the figures for {joined(worse)} are worse than in development."
    elif is_compared:
        verdict = f"On {cases}, no figure is shown to be worse than in development. Read how wide the intervals are."
    else:
        verdict = f"The model was scored on {cases}, but has no figures from development to compare with."
    return Answer(
        verdict,
        details,
        f"A figure counts as worse if its whole interval lies below the cross-validated one. {INTERVALS}",
        "Validate at another hospital with `surgest validate`, since these cases are of the same study."
        if result.held_out
        else "Recalibrate the model to these cases with `outcome_model.start_from` in params.yaml."
        if is_off_level
        else "Send summary.json, and no other file, to the model's owner, who can pool it with `surgest combine`.",
        bool(worse or is_off_level),
    )


def combined_answer(result: CombinedResult) -> Answer:
    sections = [(RECOGNITION, result.recognition)] if result.recognition else []
    verdicts, details = [], []
    for name, section in [*sections, *result.outcomes.items()]:
        measure, further = measure_named(section.measure), section.prediction_interval[section.measure]
        verdicts.append(f"For {name}, the pooled {in_sentence(measure.title)} is {between(*section[measure])}.")
        details.append(
            f"At a further hospital, that of {name} may lie between {number(further.low)} and {number(further.high)}."
            if has_interval(section[measure].value, further.low, further.high)
            else f"There are too few cohorts to say what that of {name} would be at a further hospital."
        )
    return Answer(
        " ".join(verdicts) or "Nothing could be pooled.",
        details,
        f"Guessing gives an AUC or a C-index of 0.5, and a correlation of 0. {INTERVALS}",
        "Put the summaries in the workspace's folder `validations`, so that the cards and the manuscript report them.",
    )
