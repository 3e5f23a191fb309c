"""The numbered tables that follow Table 1. One with no row is left out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from surgest.analyses.outcomes.page import rows_of_measures
from surgest.disclosure.metrics import FINEST_STEP
from surgest.manuscript.results import Results
from surgest.outcomes.measures.measure import BRIER, CALIBRATION_SLOPE, MAE
from surgest.recognition.registry import TITLES
from surgest.rendering.answer import Metrics
from surgest.rendering.exhibits import Table
from surgest.rendering.formatting import MEASURES, UNKNOWN, between, capitalised, figure_of, in_sentence, p_value
from surgest.reports.answers.fairness import comparisons

INTERVALS = "Brackets hold 95% confidence intervals."
RECOGNITION = {"accuracy": 1, "edit": 1, "f1_10": 1, "f1_25": 1, "f1_50": 1, "auc": 3}
VALIDATED = ("calibration_slope", "observed_over_expected")
STANDINGS = {
    "held out": "Held-out cases of this study",
    "external": "External",
    "unchecked": "Not checked for training cases",
    "overlapping": "Not external; training cases left out",
}
UNITS = {"seconds": ", s", "share": ", as a share", "number": ""}


def result_tables(results: Results) -> list[Table]:
    builders = (_recognition, _effects, _associations, _performance, _validation, _subgroups, _coefficients)
    return [table for build in builders if len((table := build(results)).data)]


def _table(key: str, title: str, note: str, items: Sequence[str], rows: Iterable[Metrics], text_columns: int) -> Table:
    data = pd.DataFrame(list(rows)).fillna("")
    return Table(key=key, title=title, note=note, items=items, data=data, text_columns=text_columns)


def _recognition(results: Results) -> Table:
    scored: dict[str, Metrics] = {}
    if results.may_show_recognition:
        scored = {TITLES[name]: own for name, own in results.recognition.items()}
        scored["Always the commonest gesture"] = results.recogniser["commonest_label"]
    rows = (
        {"Recogniser": name} | {MEASURES[each]: figure_of(own, each, places) for each, places in RECOGNITION.items()}
        for name, own in scored.items()
    )
    note = (
        "Figures are means of the videos, each labelled by a model that had not seen its "
        f"{results.design['split_by']}. Accuracy is the percentage of annotated time with the right gesture. Edit "
        "scores the order of gestures, and F1@k counts a gesture as found if it overlaps the annotated one by k "
        f"percent. {INTERVALS}"
    )
    return _table("recognition", "Recognition of gestures", note, ["9b"], rows, 1)


def _effects(results: Results) -> Table:
    def estimate(row: Metrics, end: str) -> str:
        return between(*(row[f"{each}{end}_per_sd"] for each in ("estimate", "low", "high")))

    rows = (
        {
            "Outcome": study.name,
            "Feature": capitalised(row["meaning"]),
            "Measure": capitalised(row["measure"]),
            "Cases": f"{row['cases']:,}",
            "Over all cases": estimate(row, ""),
            "Holm's p": p_value(row["p_holm"]),
            "Within surgeons": estimate(row, "_within"),
            "Holm's p within surgeons": p_value(row["p_holm_within"]),
        }
        for study in results.studies
        for row in study.associations.get("primary", {}).values()
    )
    adjusted = f", adjusted for {', '.join(results.design['covariates'])}" if results.design["covariates"] else ""
    meanings = [
        f"For {each.name}: {in_sentence(each.kind.words.effect)}."
        for each in results.studies
        if "primary" in each.associations
    ]
    note = f"Each effect is for one standard deviation more of the feature{adjusted}. {' '.join(meanings)} {INTERVALS}"
    return _table("effects", "Effects of the primary features", note, ["23a"], rows, 3)


def _associations(results: Results) -> Table:
    rows = (
        {
            "Outcome": study.name,
            "Feature": capitalised(row["meaning"]),
            "Cohen's d": between(row["d"], row["low"], row["high"]),
            "q": p_value(row["q"]),
            "d within surgeons": between(row["d_within"], row["low_within"], row["high_within"]),
            "q within surgeons": p_value(row["q_within"]),
            **({"Unadjusted q": p_value(row["q_unadjusted"])} if "q_unadjusted" in row else {}),
        }
        for study in results.studies
        for row in study.associations.get("strongest", ())
    )
    signs = [f"for {each.name}, in {each.associations['direction']}" for each in results.studies if each.associations]
    adjusted = f"Figures are adjusted for {', '.join(results.design['covariates'])}. " * bool(
        results.design["covariates"]
    )
    note = (
        f"{adjusted}Cohen's d is positive where a feature is higher: {'; '.join(signs)}. q is the p-value corrected "
        "for the false discovery rate; the first combines the tests over all cases and within surgeons. These features "
        f"were chosen among many, so their effects are overstated. {INTERVALS}"
    )
    return _table("associations", "The features with the lowest p-values in the exploratory scan", note, [], rows, 2)


def _performance(results: Results) -> Table:
    # Outcomes of different kinds share the first column of figures, so that the table stays narrow.
    rows = (
        {
            "Outcome": f"{study.name} ({MEASURES[study.kind.headline.name]}, n = {study.model['cases']:,})",
            "Predicted from": row.title,
            "Discrimination": _shown(row.performance.model_dump(), study.kind.headline.name),
            **{
                each.title: _shown(row.performance.model_dump(), each.name)
                for each in (CALIBRATION_SLOPE, BRIER, MAE)
                if each in study.kind.scoring.shown
            },
        }
        for study in results.modelled
        for row in rows_of_measures(study.prediction_result)
    )
    note = (
        "Each outcome's first row is the result to report: it is of the whole procedure, including the choice among "
        f"models. Discrimination is by the measure that is named beside the outcome. {INTERVALS}"
    )
    return _table("performance", "Cross-validated performance of the outcome models", note, ["21", "23a"], rows, 2)


def _validation(results: Results) -> Table:
    note = (
        "For recognition, discrimination is the accuracy in percent. A row of a site is of a model that was trained "
        "again without that site's surgeons. The other validations are of the frozen final model. A well-calibrated "
        f"model has a slope of 1. What rests on fewer than {results.limits['min_cell']} cases is left out. {INTERVALS}"
    )
    rows = list(_validation_rows(results))
    table = _table("validation", "Validation", note, ["23b"] if results.sites else [], rows, 2)
    table.data = table.data.loc[:, (table.data != "").any()]
    return table


def _validation_rows(results: Results) -> Iterator[dict[str, str]]:
    subjects: list[tuple[str | None, str, Metrics, Metrics]] = [
        (each.name, each.kind.headline.name, each.model, results.sites.get("outcomes", {}).get(each.name, {}))
        for each in results.modelled
    ]
    if results.recogniser:
        by_site = results.sites.get("recognisers", {}).get(results.design["recogniser"]["name"], {})
        subjects.insert(0, (None, "accuracy", results.recogniser, by_site))
    for outcome, measure, development, by_site in subjects:
        found = [("Cross-validation", development, measure)]
        found += [(f"Site left out: {results.site(site)}", own, "left_out") for site, own in by_site.items()]
        for each in (each for each in results.study["validations"] if each["outcome"] == outcome):
            found.append(
                (STANDINGS[each["standing"]] + (f": {each['cohort']}" if each["cohort"] else ""), each, measure)
            )
        for title, own, name in found:
            if own["cases"] < results.limits["min_cell"]:
                continue
            yield {
                "Model": f"{outcome or 'Recognition'} ({in_sentence(MEASURES[measure])})",
                "Validation": title,
                "Cases": f"{own['cases']:,}",
                "Discrimination": figure_of(own, name, 2 if outcome else 1),
                **{MEASURES[each]: _shown(own, each) for each in (*VALIDATED, "mean_error")},
            }


def _subgroups(results: Results) -> Table:
    recogniser = in_sentence(TITLES[results.design["recogniser"]["name"]]) if results.recogniser else None
    rows = [
        {
            "Model": capitalised(model),
            "Measure": MEASURES[name] + (" †" if measure["flagged"] else ""),
            "Group": f"{attribute}: {results.site(group) if attribute.lower() == 'site' else group}",
            "Cases": UNKNOWN if own["cases"] is None else f"{own['cases']:,}",
            "Estimate": ("about " if measure.get("step", 0) > FINEST_STEP else "")
            + between(own["estimate"], own["low"], own["high"], decimals),
        }
        for attribute, model, decimals, figures in (comparisons(results.fairness) if results.fairness else ())
        if results.may_show(attribute) and (model == recogniser or model.startswith("model of "))
        for name, measure in figures["measures"].items()
        for group, own in measure["groups"].items()
    ]
    withheld = (
        "Where a group's size would give a small count away, it is not given, and its rates are rounded to steps no "
        "finer than one case. "
    )
    note = (
        "Groups that are too small to judge are left out. For a rate, the cases are those among which it is counted. "
        f"{withheld if any(row['Cases'] == UNKNOWN for row in rows) else ''}"
        f"† A group differs from the others by more than chance and more than the tolerance. {INTERVALS}"
    )
    return _table("subgroups", "Performance in subgroups", note, ["23a"], rows, 3)


def _coefficients(results: Results) -> Table:
    rows, notes = [], []
    for study in results.modelled:
        model = study.facts["model"]
        constants = {"Intercept": model["intercept"]} if "intercept" in model else {}
        constants |= {f"b{place}": value for place, value in enumerate(model.get("baseline", ()), start=1)}
        rows += [
            {"Outcome": study.name, "Term": name, "Coefficient": _digits(value)} for name, value in constants.items()
        ]
        rows += [
            {
                "Outcome": study.name,
                "Term": capitalised(each["meaning"]) + UNITS[each["unit"]],
                "Column": each["name"],
                "Coefficient": _digits(each["coefficient"]) if "coefficient" in each else UNKNOWN,
                "Mean": _digits(each["mean"]),
                "SD": _digits(each["sd"]),
            }
            for each in model["inputs"]
        ]
        formula = (
            in_sentence(study.kind.words.formula) if constants else "the model is not linear, and has no coefficients"
        )
        notes.append(f"For {study.name}, {formula}.")
    note = (
        f"Standardise each input by its mean and SD, limit it to ±{results.limits['max_deviations']}, and take a "
        f"missing feature as 0. The score is the intercept plus each coefficient times its input. {' '.join(notes)} "
        "Means and SDs are rounded, a category enters as 0 or 1, and the coefficients allow for both. "
        "The coefficients are penalised and their features were selected, so they are no estimates of effects."
    )
    table = _table("coefficients", "The final models", note, ["22"], rows, 3)
    table.data = table.data[["Outcome", "Term", "Column", "Coefficient", "Mean", "SD"]] if rows else table.data
    return table


def _shown(figures: Metrics, measure: str) -> str:
    return figure_of(figures, measure) if measure in figures else ""


def _digits(value: Any) -> str:
    """Enough to compute a prediction from."""
    return f"{value:z.4g}".replace("-", "\N{MINUS SIGN}", int(value < 0))
