"""Whether a frozen model holds on cases that it never saw, in one cohort or in several."""

from surgest.analyses.outcomes.answer import against_chance
from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import stored_kind
from surgest.rendering.answer import INTERVALS, Answer, Metrics, lies_above, lies_below
from surgest.rendering.formatting import MEASURES, figure_of, has_interval, in_sentence, joined, number

RECOGNITION = "recognition"


def validation_answer(metrics: Metrics) -> Answer:
    parts = [(RECOGNITION, metrics[RECOGNITION], "accuracy", 1)] if RECOGNITION in metrics else []
    parts += [(name, own, own.get("measure"), 2) for name, own in metrics["outcomes"].items()]
    if not (scored := [part for part in parts if "skipped" not in part[1]]):
        return Answer(
            "Too few cases are held out to validate the final models on them."
            if metrics["cases"] and metrics["held_out"]
            else "The final models have not been validated on these cases."
            if metrics["cases"]
            else "No case is held out, so only cross-validation has tested the models here.",
            next_step="Put yes in a column `holdout` of the case table for new cases, or run `surgest validate` on "
            "another hospital's.",
        )
    details, worse, off_level, is_compared = [], [], [], False
    for name, own, measure, decimals in scored:
        is_outcome, before = own is not metrics.get(RECOGNITION), own["development"]
        sentence = f"For {name}, the {in_sentence(MEASURES[measure])} is {figure_of(own, measure, decimals)} in "
        sentence += counted(own["cases"], "case") + (against_chance(own, stored_kind(own)) if is_outcome else "")
        if before and before.get(measure) is not None:
            is_compared = True
            sentence += f". In development it was {number(before[measure], decimals)}"
            worse += [name] if lies_below(own, measure, before[measure]) else []
        if is_outcome and (lies_above(own, "calibration_intercept", 0) or lies_below(own, "calibration_intercept", 0)):
            sentence += ". Its predictions are too high or too low on average, and need recalibrating before use"
            off_level.append(name)
        details.append(f"{sentence}.")
    cases = "the held-out cases" if metrics["held_out"] else "this cohort"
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
        "Recalibrate the model to these cases with `outcome_model.start_from` in params.yaml."
        if off_level and not metrics["held_out"]
        else "Validate at another hospital with `surgest validate`, since these cases are of the same study."
        if metrics["held_out"]
        else "Send summary.json, and no other file, to the model's owner, who can pool it with `surgest combine`.",
        bool(worse or off_level),
    )


def combined_answer(metrics: Metrics) -> Answer:
    sections = [(RECOGNITION, metrics[RECOGNITION])] if RECOGNITION in metrics else []
    verdicts, details = [], []
    for name, own in [*sections, *metrics["outcomes"].items()]:
        measure, further = own["measure"], own["prediction_interval"][own["measure"]]
        verdicts.append(f"For {name}, the pooled {in_sentence(MEASURES[measure])} is {figure_of(own, measure)}.")
        details.append(
            f"At a further hospital, that of {name} may lie between {number(further['low'])} and "
            f"{number(further['high'])}."
            if has_interval(own[measure], further["low"], further["high"])
            else f"There are too few cohorts to say what that of {name} would be at a further hospital."
        )
    return Answer(
        " ".join(verdicts) or "Nothing could be pooled.",
        details,
        f"Guessing gives an AUC or a C-index of 0.5, and a correlation of 0. {INTERVALS}",
        "Put the summaries in the workspace's folder `validations`, so that the cards and the manuscript report them.",
    )
