"""The statistical part of the draft's Methods."""

import re

from surgest.manuscript.results import Results, Study
from surgest.rendering.draft import Draft
from surgest.rendering.formatting import in_sentence, joined
from surgest.reports.answers.sites import NOTHING_TRIED, left_sites_out

NO_MODEL = "No outcome model was developed."
FAMILIES = {"boosting": "gradient-boosted trees", "transformer": "a tabular transformer"}


def write_analysis(draft: Draft, results: Results) -> None:
    draft.section("Sample size")
    for study in results.studies:
        sizes = (study.model.get("sample_size"), study.associations.get("primary_sample_size"))
        if texts := [without_small_counts(size["text"], results) for size in sizes if size]:
            cited = f" {draft.cite('sample_size')}" if study.model else ""
            draft.say(f"For {study.name}, we checked the sample size afterwards{cited}.", *texts, items="10")
    draft.ask("10")
    draft.section("Statistical analysis")
    draft.say(
        f"We describe groups by standardised mean differences {draft.cite('standardised_difference')}, and hide "
        f"characteristics that rest on fewer than {results.limits['min_cell']} cases.",
        "Cases without the outcome or without a timeline were left out of that outcome's analysis."
        if results.studies
        else "",
        items="11",
    )
    _associations(draft, results)
    if results.modelled:
        _models(draft, results)
    else:
        draft.skip("12a 12b 12c 12e 12f 12g 13 15 21 22 23a 24 27a", NO_MODEL)
    _generalisation(draft, results)


def without_small_counts(text: str, results: Results) -> str:
    """Hide the small counts of cases and events, which the reasons why a study is too small may quote."""
    least = results.limits["min_cell"]
    return re.sub(
        r"(?<![\d,.])(\d+) (case|event)s?\b",
        lambda found: f"fewer than {least} {found[2]}s" if 0 < int(found[1]) < least else found[0],
        text,
    )


def _associations(draft: Draft, results: Results) -> None:
    limits, covariates = results.limits, results.design["covariates"]
    if confirmatory := [each for each in results.studies if "primary" in each.associations]:
        regressions = joined(f"{each.kind.words.regression} for {each.name}" for each in confirmatory)
        rows = [row for each in confirmatory for row in each.associations["primary"].values()]
        imputed = any(row["imputed"] for row in rows)
        draft.say(
            f"Each primary feature was fitted {'with the covariates' if covariates else 'alone'}, by {regressions}.",
            "Its confidence interval is the wider of the model's own and a cluster-robust one "
            f"{draft.cite('sandwich')}, in which a surgeon is a cluster unless a warning says otherwise.",
            "We also estimated each effect within surgeons, by an intercept or a baseline hazard for each surgeon or, "
            f"for odds, by adding the surgeons' means {draft.cite('mundlak')}.",
            "Where a feature separated the outcomes, we used Firth's penalised likelihood, with Wald's interval."
            if any(row["penalised"] or row["penalised_within"] for row in rows)
            else "",
            f"P-values were corrected for each outcome's primary features by Holm's method {draft.cite('holm')}, and "
            f"judged at {limits['alpha']:g}.",
            f"Missing covariates were imputed {limits['effect_imputations']} times, with the outcome in the imputation "
            f"model, and the estimates were pooled by Rubin's rules {draft.cite('rubin')}."
            if imputed
            else "",
            items="11",
        )
        draft.advise("Confirm that the primary features were chosen before anyone had seen the outcomes.")
    if scanned := [each for each in results.studies if each.associations]:
        draft.say(
            "" if confirmatory else "No feature was named beforehand.",
            "In an exploratory scan, we tested every feature that varied enough, both over all cases and within "
            "surgeons, and combined the two tests by a weighted Bonferroni correction.",
            f"We controlled the false discovery rate at {limits['max_q']:g} {draft.cite('false_discoveries')}.",
            "The scan was adjusted for the covariates."
            if any("adjusted_discoveries" in each.associations for each in scanned)
            else "",
            "In it, a missing covariate took its expected value given the outcome, the other covariates and the "
            f"surgeon's other cases. This was done {limits['scan_imputations']} times, with the imputation model "
            f"fitted to bootstrap samples, and the estimates were pooled by Rubin's rules {draft.cite('rubin')}."
            if any(each.associations.get("imputed") for each in scanned)
            else "",
        )


def _models(draft: Draft, results: Results) -> None:
    settings, studies = results.design["outcome_model"], results.modelled
    folds = joined(dict.fromkeys(str(each.model["folds"]) for each in studies), "or")
    repeats = joined(dict.fromkeys(str(each.model["repeats"]) for each in studies), "or")
    by_surgeon = settings["protocol"] == "grouped" and all(each.model["clusters"] > 1 for each in studies)
    draft.section("Prediction models")
    draft.say(
        f"We evaluated the models by cross-validation in up to {folds} folds, repeated over {repeats} partitions.",
        "All cases of a named surgeon lay in one fold."
        if by_surgeon
        else "A surgeon's cases could lie in several folds.",
        *_fitting(draft, results),
        f"Missing covariates were imputed {settings['imputations']} times inside each training fold, without the "
        "outcome."
        if any(each.model["imputed"] for each in studies) and not settings["epsilon"]
        else "",
        "No cases were resampled or weighted to balance the outcomes.",
        "The final model was fitted to all cases by the same procedure"
        + (", but with settings from a search on all of them." if settings["searched"] else "."),
        items="11 12a 12b 12c 12g 13" + " 12f" * settings["recalibrates"],
    )
    draft.skip("12f 24", "No existing model was updated.")
    draft.say(*(_output(each) for each in studies), items="12e 15")
    few_surgeons = [each.name for each in studies if each.model["given_surgeons"]]
    baselines = {
        "length_alone": "of the case's length alone",
        "covariates_alone": "of the covariates alone",
        "covariates_and_length": "of both together",
    }
    compared = [title for name, title in baselines.items() if any(name in each.model for each in studies)]
    draft.say(
        "Discrimination compared two cases only if one model, which had learned from neither, predicted both "
        f"{draft.cite('within_folds')}. Its confidence interval is from a jackknife over surgeons, widened for the "
        "variation of training.",
        "The calibration slope had an intercept for each fold, and the same kind of interval. The other measures are "
        "means over the cases of the first partition, with intervals from a bootstrap of surgeons.",
        f"For {joined(few_surgeons)}, the surgeons were too few, so operations were resampled in their place."
        if few_surgeons
        else "",
        "Averaging over the folds of all partitions, we drew calibration curves"
        + (
            f" and decision curves {draft.cite('net_benefit')}."
            if any("decision_curve" in each.facts["curves"] for each in studies)
            else "."
        ),
        f"As baselines, we fitted models {joined(compared)}." if compared else "",
        items="12e",
    )


def _fitting(draft: Draft, results: Results) -> list[str]:
    settings = results.design["outcome_model"]
    if settings["recalibrates"]:
        return [
            "Each model came from another cohort. It kept its features and weights, and got a new intercept and slope."
        ]
    inputs = "The models took the covariates as inputs, beside the features." if settings["use_covariates"] else ""
    if settings["epsilon"]:
        return [
            f"Features were selected and scaled, and a regression fitted, with differential privacy at an epsilon of "
            f"{settings['epsilon']:g} for each outcome. A missing value took the noisy median.",
            inputs,
        ]
    regressions = joined(dict.fromkeys(each.kind.words.regression for each in results.modelled), "or")
    families = [
        f"ridge-penalised {regressions}" if name == "linear" else f"{FAMILIES[name]} {draft.cite(name)}"
        for name in settings["models"]
    ]
    return [
        "Inside each training set, features were screened by their rank correlation with the outcome, standardised, "
        f"and limited to {results.limits['max_deviations']} standard deviations; an undefined feature took the mean.",
        inputs,
        f"The candidates were: {'; '.join(families)}. An inner cross-validation in {settings['inner_folds']} folds "
        "chose the model, its number of features, any penalty and a calibration slope.",
    ]


def _output(study: Study) -> str:
    measures = joined(in_sentence(measure.title) for measure in study.kind.scoring.shown)
    return f"For {study.name}, we measured the {measures}. Its model gives {study.kind.words.output}."


def _generalisation(draft: Draft, results: Results) -> None:
    standings = {each["standing"] for each in results.study["validations"]}
    attributes = list(results.fairness.get("attributes", {}))
    draft.section("Validation, fairness and privacy")
    draft.say(
        "We also applied the frozen final models to the held-out cases, which are of the same study."
        if "held out" in standings
        else "",
        "Other cohorts applied the frozen final models, and returned summary figures."
        if standings - {"held out"}
        else "",
        "" if "external" in standings else "There was no external validation.",
        "" if standings else "Development and evaluation thus share their setting, outcomes and predictors.",
        items="16",
    )
    if standings - {"held out"}:
        draft.ask("16")
    draft.say(
        _sites(results),
        f"Training took no account of groups. We compared the models' errors by {joined(attributes)}, allowing for "
        "surgeons and for the number of comparisons."
        if attributes
        else "Training took no account of groups, and we did not compare the models' errors between groups.",
        "We tested whether the models reveal their training cases by membership inference attacks "
        f"{draft.cite('membership')}."
        if results.privacy
        else "",
        items="12d 14",
    )
    if results.unaudited:
        targets = joined(f"make audit-{name}" for name in results.unaudited)
        draft.advise(f"To report on {joined(results.unaudited)} too, run {targets}, and then make manuscript again.")


def _sites(results: Results) -> str:
    if not results.sites:
        return "We did not examine differences between sites."
    if not left_sites_out(results.sites):
        return NOTHING_TRIED
    return "To examine differences between sites, we trained each model again without each site's surgeons in turn."
