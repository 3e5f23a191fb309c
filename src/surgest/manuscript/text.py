"""The whole draft: the Methods and Results, inside the frame of a paper that the authors must fill."""

from collections.abc import Sequence

from surgest.core.wording import counted
from surgest.manuscript.findings import model_findings, recognition_finding, write_results
from surgest.manuscript.methods import write_methods
from surgest.manuscript.results import Results
from surgest.manuscript.tables import INTERVALS
from surgest.rendering.draft import Draft
from surgest.rendering.exhibits import Exhibit
from surgest.rendering.formatting import joined


def write_draft(results: Results, exhibits: Sequence[Exhibit], version: str) -> Draft:
    draft = Draft(exhibits, results.design["answers"])
    _front(draft, results)
    write_methods(draft, results, version)
    write_results(draft, results)
    _discussion(draft, results)
    draft.part("Declarations")
    draft.ask("18a 18b 18c 18d 18e 18f 19")
    draft.add_remaining_answers()
    return draft


def _not_external(results: Results) -> list[str]:
    """The outcomes whose models had no external validation."""
    validated = {each["outcome"] for each in results.study["validations"] if each["standing"] == "external"}
    return [each.name for each in results.modelled if each.name not in validated]


def _front(draft: Draft, results: Results) -> None:
    validation = f"{'internal' if _not_external(results) else 'external'} validation"
    work = "recalibration" if results.design["outcome_model"]["recalibrates"] else "development"
    if results.modelled:
        outcomes = joined(each.name for each in results.modelled)
        uses_covariates = any(each.model["uses_covariates"] for each in results.modelled)
        inputs = (
            "surgical gestures" if results.modelled[0].model["subject"] == "gestures" else "intraoperative features"
        )
        if first_s := results.design["first_s"]:
            inputs += f" in the first {first_s:g} s"
        inputs += " and clinical covariates" * uses_covariates
        title = f"Predicting {outcomes} from {inputs}: {work} and {validation} of a model"
        aim = f"Our aim was the {work} and {validation} of a model that predicts {outcomes} from {inputs}."
    else:
        title = "Surgical gestures" + (
            f" and {joined(each.name for each in results.studies)}" if results.studies else ""
        )
        aim = ""
    draft.say(title + (" (simulated data)" if results.simulated else ""), items="1", kind="title")
    draft.advise(
        "This is a draft by surgest. Highlighted text is for you to replace; to keep an answer when the draft is made "
        "again, put it under cards.tripod in params.yaml. Check every sentence and reference before you submit."
    )
    draft.ask("1", "Add the procedure and the patients to the title.")
    draft.part("Abstract")
    draft.say(
        recognition_finding(results) if results.recogniser else "",
        *(sentence for study in results.modelled for sentence in model_findings(study, results, briefly=True)),
        INTERVALS if results.modelled else "",
        items="2",
    )
    draft.ask("2", "Write a structured abstract around these findings, by the TRIPOD+AI checklist for abstracts.")
    draft.part("Introduction")
    draft.ask("3a 3b 3c")
    draft.say(aim, items="4")
    if not aim:
        draft.ask("4")


def _discussion(draft: Draft, results: Results) -> None:
    cohort, internal = results.cohort, _not_external(results)
    exploratory = [
        each.name for each in results.studies if each.model.get("exploratory") or each.associations.get("exploratory")
    ]
    draft.part("Discussion")
    draft.ask("25")
    draft.section("Limitations")
    draft.say(
        "The data are simulated, so nothing here is a finding about real surgery." if results.simulated else "",
        "An association does not show that operating differently would change an outcome, since a hard case can change "
        "both the gestures and the outcome."
        if results.studies
        else "",
        f"The study is too small to confirm its findings on {joined(exploratory)}." if exploratory else "",
        f"No model of {joined(internal, 'or')} was validated externally." if internal else "",
        "All cases are from one site." if cohort["sites"] == 1 else "",
        "Some cases name no surgeon, so the same surgeon may have been in both training and test data."
        if cohort["without_surgeon"]
        else "",
        f"The cases of {counted(cohort['surgeons_in_several_folds'], 'surgeon')} lay in several folds, which flatters "
        "the recogniser."
        if results.recogniser and cohort["surgeons_in_several_folds"]
        else "",
        items="26",
    )
    draft.ask("26", "Add the limits that the analysis cannot know of, and discuss every warning in the Results.")
    draft.section("Use of the model")
    if results.modelled:
        draft.say(
            "The model is for research, and not for the care of a patient. It gives no prediction for a video that is "
            "flagged as unlike its training videos, for one far shorter or longer than those, or for a case that lacks "
            "one of its covariates.",
            items="27a",
        )
    draft.ask("27b 27c")
