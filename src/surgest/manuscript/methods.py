"""The draft's Methods, from what was run."""

from surgest.core.wording import counted
from surgest.manuscript.methods_of_analysis import write_analysis
from surgest.manuscript.results import Results
from surgest.rendering.draft import Draft
from surgest.rendering.formatting import joined

MAX_LISTED_LABELS = 20
# What each recogniser is, with the works to cite.
RECOGNISERS = {
    "segmenter": ("a multi-stage, boundary-aware segmentation network", ("segmenter",)),
    "frame_model": ("a classifier of frames, followed by change-point detection", ("gestures", "change_points")),
    "ms_tcn": ("a multi-stage temporal convolutional network (MS-TCN)", ("ms_tcn",)),
}
TRAINING = {
    "started_from_another": "Training started from a model of another cohort.",
    "self_training": "The model also learned from unannotated videos, which a first model had labelled.",
    "distilled": "As a defence of privacy, the final model learned from the labels of the cross-validation's models in "
    "place of the annotations. The cross-validated figures are those of these teachers.",
}


def write_methods(draft: Draft, results: Results, version: str) -> None:
    draft.part("Methods")
    _data(draft, results)
    _gestures(draft, results)
    _outcomes(draft, results)
    write_analysis(draft, results)
    draft.section("Software")
    draft.say(
        f"The analysis was run with surgest {version} and the random seed {results.design['seed']}. The appendix lists "
        "the commit, the hashes of the data and the versions of the models and packages.",
        items="18f",
    )


def _data(draft: Draft, results: Results) -> None:
    cohort = results.cohort
    draft.section("Study design and participants")
    draft.say(
        "The data were simulated by a program, with planted effects." if results.study["simulated"] else "",
        f"The cohort had {counted(cohort['cases'], 'case')} from {counted(cohort['sites'], 'site')}"
        + (f", by {counted(cohort['surgeons'], 'surgeon')}." if cohort["surgeons"] else "."),
        f"The surgeon was not known for {counted(cohort['without_surgeon'], 'case')}, and each such patient counted as "
        "a surgeon of their own."
        if cohort["without_surgeon"]
        else "",
        f"We held {counted(cohort['holdout'], 'case')} out of all training and tuning." if cohort["holdout"] else "",
        f"We report the study according to TRIPOD+AI {draft.cite('tripod')}.",
        items="5a 6a",
    )
    draft.ask("5a 5b 6a 6b 6c 17")


def _gestures(draft: Draft, results: Results) -> None:
    design, cohort, recogniser = results.design, results.cohort, results.design["recogniser"]
    labels = list(design["labels"].values())
    draft.section("Gestures and their recognition")
    draft.say(
        "A timeline divides a case into intervals, here called gestures, each with one of "
        f"{counted(design['label_count'], 'label')}"
        + (f": {'; '.join(labels)}." if len(labels) <= MAX_LISTED_LABELS else "."),
        f"Of the cases, {cohort['has_video']:,} had video and {cohort['annotated_from_scratch']:,} were annotated "
        "from scratch.",
        f"In {counted(cohort['model_labelled'], 'more case')}, the annotation was made with a model's help; such "
        "annotations could train a recogniser, but scored none."
        if cohort["model_labelled"]
        else "",
        "Every case passed the same automatic checks of the case table, the videos and the annotations.",
        items="7 9b",
    )
    draft.ask("9b", "State when the gestures were annotated, and whether the annotators were blind to the outcomes.")
    draft.ask("9c")
    if results.phases:
        draft.say(
            "Where the step under study was not annotated, a model of the operation's phases found it, out of fold."
        )
    if design["supplied_timelines"] == "corrected":
        draft.say("The timelines that are called predicted began as a model's, and were corrected by a person.")
    elif design["supplied_timelines"]:
        draft.say("The predicted timelines came with the cohort, and were made by a model outside this analysis.")
    if not recogniser:
        return
    description, sources = RECOGNISERS.get(recogniser["name"], (f"the recogniser {recogniser['name']}", ()))
    draft.say(
        f"Gestures were recognised by {description}{' ' + draft.cite(*sources) if sources else ''}"
        + (f", with the profile “{recogniser['profile']}”." if recogniser["profile"] else "."),
        f"It read {joined(recogniser['inputs'])}, at {design['rate_hz']:g} samples a second"
        + (", after the camera's own motion had been removed." if recogniser["stabilised"] else "."),
        *(sentence for setting, sentence in TRAINING.items() if recogniser[setting]),
        f"The cases were divided by {design['split_by']} into {recogniser['folds']} folds, and each was labelled by a "
        "model that had not learned from its fold.",
        f"We scored accuracy, the Edit score and segmental F1 {draft.cite('segment_scores')} as means of the videos, "
        f"with confidence intervals from {results.limits['resamples']:,} bootstrap resamples of surgeons.",
        items="9b 12a",
    )


def _outcomes(draft: Draft, results: Results) -> None:
    draft.section("Outcomes and predictors")
    for study in results.studies:
        outcome, words = study.outcome, study.kind.words
        better = f", and {words.better[outcome.better]} counted as better" if outcome.better else ""
        draft.say(
            f"The outcome {study.name} was {words.definition}{better}. It was studied from "
            f"{study.facts['timelines']} timelines.",
            items="8a",
        )
    draft.ask("8a 8b 8c")
    design, scanned = results.design, [each for each in results.studies if each.associations]
    if not scanned:
        draft.skip("9a", "No outcome was studied.")
        return
    counts = dict.fromkeys(f"{each.associations['features']:,}" for each in scanned)
    families = design["outcome_model"]["feature_families"]
    draft.say(
        f"From each case's timeline and other records we computed {joined(counts, 'or')} features, such as the "
        f"frequency, order and duration of gestures {draft.cite('gestures')}"
        + (f", over the first {design['first_s']:g} s of the case." if design["first_s"] else "."),
        "This was a landmark analysis: cases that had ended or had their event by then were left out, and a case's "
        "final length was no predictor."
        if design["first_s"]
        else "",
        f"Of features whose ranks correlated by {results.limits['min_correlation']:g} or more, only one was listed"
        + ("." if design["outcome_model"]["epsilon"] else " or modelled."),
        "No outcome entered a timeline or a feature.",
        f"The prediction models could use only the families {joined(families)}." if families else "",
        f"Where a case had both a predicted and an annotated timeline, we compared their features by Lin's concordance "
        f"correlation {draft.cite('concordance')}."
        if results.concordance
        else "",
        "Features that agreed poorly were left out of the models of predicted timelines."
        if any(each.model["unreliable_left_out"] for each in results.modelled)
        else "",
        f"As clinical covariates we used {joined(design['covariates'])}."
        if design["covariates"]
        else "No clinical covariate was used.",
        items="9a 9b",
    )
