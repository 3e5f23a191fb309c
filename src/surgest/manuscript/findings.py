"""The draft's Results. Its sentences are those of the report pages, wherever these have one."""

from surgest.analyses.associations.answer import primary_findings, scan_finding
from surgest.analyses.outcomes.answer import study_findings
from surgest.core.wording import counted
from surgest.manuscript.methods_of_analysis import FAMILIES, without_small_counts
from surgest.manuscript.results import Results, Study
from surgest.recognition.registry import TITLES
from surgest.rendering.draft import Draft
from surgest.rendering.formatting import MEASURES, figure_of, in_sentence, joined, number
from surgest.reports.answers.fairness import comparisons
from surgest.reports.answers.privacy import privacy_answer
from surgest.reports.answers.recognition import phase_answer
from surgest.reports.answers.sites import NOTHING_TRIED, left_sites_out, site_findings


def write_results(draft: Draft, results: Results) -> None:
    draft.part("Results")
    _participants(draft, results)
    _recognition(draft, results)
    for study in results.studies:
        _outcome(draft, study, results)
    if results.modelled:
        draft.ask("22", "State whether others can have the final models, and on what terms.")
    _validations(draft, results)
    _audits(draft, results)


def model_findings(study: Study, results: Results, briefly: bool = False) -> list[str]:
    sentences = study_findings(study.name, study.prediction_result, study.outcome, briefly)
    return [without_small_counts(each, results) for each in sentences]


def recognition_finding(results: Results) -> str:
    scores, name = results.recogniser, in_sentence(TITLES[results.design["recogniser"]["name"]])
    if not results.may_show_recognition:
        return "Too few cases were annotated to report how well gestures were recognised."
    return (
        f"In {counted(scores['cases'], 'annotated case')}, the {name} named the right gesture for "
        f"{number(scores['accuracy'], 1)}% of the time, against {number(scores['commonest_label']['accuracy'], 1)}% "
        "for always naming the commonest."
    )


def _participants(draft: Draft, results: Results) -> None:
    draft.section("Participants")
    sentences = []
    for study in results.studies:
        flow, totals = study.facts["flow"], study.facts["totals"]
        reasons = "; ".join(f"{reason}, {count:,}" for reason, count in flow["reasons"].items())
        sentences.append(
            f"For {study.name}, we analysed {flow['analysed']:,} of {counted(results.cohort['cases'], 'case')}."
        )
        sentences.append(f"We excluded {flow['excluded']:,} ({reasons})." if reasons else "")
        if totals:
            sentences.append(f"There were {joined(f'{count:,} in which {name}' for name, count in totals.items())}.")
        if study.associations and not study.facts["by_outcome"]:
            sentences.append("We do not describe its groups, since that would single out a few patients.")
    shown = f"The flow of cases and their characteristics are shown{draft.see('flow', 'characteristics')}."
    draft.say(*sentences, shown if draft.see("flow", "characteristics") else "", items="20a 21" if sentences else "20a")
    draft.ask("20a", "State how long the patients were followed.")
    draft.skip("20b 20a", "The case table has no characteristic to report.")
    if results.cohort["sites_of_one_surgeon"] and results.cohort["sites"] > 1:
        draft.advise("Some site has only one surgeon, so its figures are that surgeon's. Ask before you name it.")


def _recognition(draft: Draft, results: Results) -> None:
    scores, least = results.recogniser, results.limits["min_cell"]
    second = results.raters.get("scores", {}).get("second_rater") if results.raters.get("cases", 0) >= least else None
    if not (scores or second or results.phases):
        return
    draft.section("Recognition of gestures")
    if results.phases and results.phases["cases"] >= least:
        answer = phase_answer(results.phases)
        draft.say(answer.verdict, *answer.details)
    grades = results.concordance.get("features", {})
    draft.say(
        recognition_finding(results) if scores else "",
        f"With 95% confidence intervals, its accuracy was {figure_of(scores, 'accuracy', 1)}, its Edit score "
        f"{figure_of(scores, 'edit', 1)} and its F1@50 {figure_of(scores, 'f1_50', 1)}"
        f"{draft.see('recognition', 'recognition figure')}."
        if results.may_show_recognition
        else "",
        f"In {results.raters['cases']} cases, a second rater agreed with the first with an accuracy of "
        f"{figure_of(second, 'accuracy', 1)} and a Cohen's kappa of {figure_of(second, 'kappa')}."
        if second
        else "",
        f"Between predicted and annotated timelines, agreement was good for {counted(grades['good'], 'feature')}, "
        f"moderate for {grades['moderate']:,} and poor for {grades['poor']:,}."
        if grades and not grades["unknown"]
        else "",
    )


def _outcome(draft: Draft, study: Study, results: Results) -> None:
    draft.section(f"{(study.associations or study.model).get('subject', 'gestures').capitalize()} and {study.name}")
    if found := study.associations:
        if primary := list(primary_findings(study.name, study.association_result)):
            draft.say(*primary[:-1], f"{primary[-1][:-1]}{draft.see('effects')}.")
        draft.say(
            f"{scan_finding(study.name, study.association_result)[:-1]}"
            f"{draft.see('associations', f'associations of {study.name}')}.",
            f"Without that adjustment, the number was {found['unadjusted_discoveries']:,}."
            if found["tested"] and "unadjusted_discoveries" in found
            else "",
        )
    if study.model:
        first, *others = model_findings(study, results)
        model, recalibrated = study.facts["model"], study.model.get("before_recalibration")
        words = study.kind.words
        regression = (results.design["outcome_model"]["epsilon"] and words.private_regression) or words.regression
        draft.say(
            f"{first[:-1]}{draft.see('performance', f'performance of {study.name}')}.",
            *others,
            f"The calibration slope was {figure_of(study.model, 'calibration_slope')}.",
            f"Before recalibration it was {figure_of(recalibrated, 'calibration_slope')}." if recalibrated else "",
            f"The final model was {FAMILIES.get(model['family'], f'a {regression}')}{draft.see('coefficients')}.",
            items="21 22 23a" + " 24" * bool(recalibrated),
        )
    else:
        draft.say(without_small_counts(f"No prediction model was developed: {study.why_skipped}.", results))
    if warnings := dict.fromkeys([*study.model.get("warnings", ()), *study.associations.get("warnings", ())]):
        draft.say("These results come with the following warnings.", items="26")
        for warning in warnings:
            draft.say(warning, kind="warning")
        draft.advise("Reword these warnings as you see fit, but keep what they say.")


def _validations(draft: Draft, results: Results) -> None:
    if not (validations := results.study["validations"]):
        draft.skip("20c", "Only cross-validation was used.")
        return
    draft.section("Validation")
    sentences = []
    for each in validations:
        measure = results.measures.get(each["outcome"], "accuracy")
        where = f"the cohort {each['cohort']}" if each["cohort"] else "the held-out cases"
        caveat = {"unchecked": ", not checked for training cases", "overlapping": ", not external"}.get(
            each["standing"], ""
        )
        sentences.append(
            f"In {where} (n = {each['cases']:,}{caveat}), the {in_sentence(MEASURES[measure])} for "
            f"{each['outcome'] or 'recognition'} was {figure_of(each, measure, 2 if each['outcome'] else 1)}."
        )
    draft.say(*sentences, f"The other measures are tabled{draft.see('validation')}.", items="23a")
    draft.ask("20c", "Compare these cases with those of the development. Each validation's own page has that table.")


def _audits(draft: Draft, results: Results) -> None:
    draft.skip("23b", "Differences between sites were not examined.")
    if not (results.sites or results.fairness or results.privacy):
        return
    draft.section("Sites, subgroups and privacy")
    if sites := results.sites:
        sizes = [own for kind in ("recognisers", "outcomes") for model in sites[kind].values() for own in model.items()]
        small = {site for site, own in sizes if 0 < own["cases"] < results.limits["min_cell"]}
        flagged = sorted({flag["site"] for flag in sites["flags"]})
        draft.say(
            f"{counted(len(flagged), 'site') if flagged else 'No site'} differed from the others by more than chance "
            f"and more than a set tolerance{draft.see('validation')}.",
            *(
                f"At {results.site(site)}, "
                + (
                    "the cases are too few to give the figures."
                    if site in small
                    else f"{'; '.join(site_findings(sites, site, results.measures))}."
                )
                for site in flagged
            ),
            "Some model could not be judged at every site." if sites["unjudged_sites"] else "",
            "" if left_sites_out(sites) else NOTHING_TRIED,
            items="23b",
        )
        for note in sites["notes"]:
            draft.say(note, kind="warning")
    if results.fairness:
        every = list(comparisons(results.fairness))
        gaps = [
            f"The {model} differed by {attribute} in its "
            f"{joined(in_sentence(MEASURES[name]) for name, own in figures['measures'].items() if own['flagged'])}."
            for attribute, model, _, figures in every
            if figures["flagged"]
        ]
        judged = any(figures["comparisons"] for *_, figures in every)
        draft.say(
            f"We compared the models' errors between subgroups{draft.see('subgroups')}.",
            *(gaps or ["No difference was shown, which does not show that there is none."] * judged),
            "Some groups were too small to judge."
            if any(own["unjudged"] or not own["comparisons"] for *_, own in every)
            else "",
            items="23a",
        )
        for note in results.fairness["notes"]:
            draft.say(note, kind="warning")
    if results.privacy:
        answer = privacy_answer(results.privacy)
        draft.say(answer.verdict, *answer.details)
