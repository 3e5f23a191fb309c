"""The commands that work on timelines and tables, and with the models of those."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import surgest
from surgest.cli.command import OUT, SEED, WAIVE_PRIVACY, command, either, option, print_table, print_text, switch
from surgest.core.timeline import ORIGIN_COLUMN, ORIGINS
from surgest.runtime.startup import garbage_collection_paused

logger = logging.getLogger(__name__)

TAXONOMY_HELP = "dissection, jigsaws, sar-rarp50, or a params.yaml (default: the labels seen)"
TAXONOMY = option("--taxonomy", "T", TAXONOMY_HELP)
DICTIONARY = option("--dictionary", "FILE", "describes the columns: ours, or REDCap's data dictionary", type=Path)


def _shares(text: str) -> list[float]:
    try:
        return [float(share) for share in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"must be numbers with commas between, such as 0.5,0.3,0.2 (got {text})"
        ) from None


def _labels(text: str) -> list[str]:
    """Return the labels in a list. A display name may hold a comma, so | separates them where it occurs."""
    return [label.strip() for label in text.split("|" if "|" in text else ",") if label.strip()]


def _taxonomy(name_or_file: str | None) -> "surgest.Taxonomy | None":
    if name_or_file is None:
        return None
    if not name_or_file.endswith((".yaml", ".yml")):
        return surgest.Taxonomy.named(name_or_file)
    from surgest.workspace.params import Params

    return Params.read(Path(name_or_file)).taxonomy


@command(
    "convert",
    option("path", "FILE", "an annotation file", type=Path),
    option("--track", "NAME", "a tier, observation, subject, task or case; may be repeated", action="append"),
    option("--fps", "R", "at which its frame numbers count", type=float),
    option("--first-frame", None, "the number of a spreadsheet's first frame (default 0)", type=int, choices=[0, 1]),
    option(
        "--unit", None, "of a spreadsheet's bare numbers (default s)", choices=["s", "ms", "min", "mm.ss", "frames"]
    ),
    option("--format", "F", "such as spreadsheet, elan or cholec80 (default: by its content)"),
    option("--video", "FILE", "times its frames; repeat it for each part", type=Path, action="append"),
    TAXONOMY,
    option("--to", "F", "a format to write, such as elan, boris, label-studio or webvtt (default csv)"),
    option("--to-fps", "R", "the rate of the Label Studio project that it is for", type=float),
)
def convert(taxonomy: str | None = None, **options: Any) -> None:
    """Print any annotation file as timeline CSV, or as a file for ELAN, BORIS, Label Studio or a player."""
    print_text(surgest.convert_annotation(taxonomy=_taxonomy(taxonomy), **options))


@command(
    "segment",
    option("probabilities", "PROBABILITIES.csv", "as `analyze` writes it", type=Path),
    option("--penalty", "P", "higher gives fewer gestures (default 0.5, the paper's)", type=float),
    option("--gamma", "G", "of the RBF kernel (default: the median heuristic)", type=float),
)
def segment(probabilities: Path, **options: Any) -> None:
    """Print the change-point timeline of a probability CSV."""
    from surgest.annotations.timeline_csv import timeline_csv

    print_text(timeline_csv(surgest.segment_probabilities(surgest.read_probabilities(probabilities), **options)))


@command(
    "score",
    option("truth", "TRUTH", "the annotated timelines", type=Path),
    option("predicted", "PREDICTED", "the predicted timelines", type=Path),
    option("--fps", "R", "samples a second", dest="rate_hz", type=float, required=True),
    switch("--pooled", "pool the cases' counts (default: the mean of cases)"),
    TAXONOMY,
)
def score(truth: Path, predicted: Path, taxonomy: str | None = None, **options: Any) -> None:
    """Print accuracy, Edit and F1 of predicted timelines, as JSON."""
    from surgest.commands.convert import read_timeline_pair

    chosen = _taxonomy(taxonomy)
    scores = surgest.score_timelines(*read_timeline_pair(truth, predicted, chosen), taxonomy=chosen, **options)
    print_text(json.dumps(scores, indent=2) + "\n")


@command(
    "features",
    option("timelines", "TIMELINES.csv", "of one case or of several", type=Path),
    TAXONOMY,
    option("--first-s", "N", "count only each case's first N seconds, for a landmark analysis", type=float),
    option("--origin", None, "whose timelines to take, where the file has several origins", choices=ORIGINS),
)
def features(timelines: Path, taxonomy: str | None = None, **options: Any) -> None:
    """Print the feature table of a timeline CSV, one row for each case."""
    from surgest.commands.convert import read_plain_timelines
    from surgest.features.table import with_landmark, without_unfamiliar

    chosen = _taxonomy(taxonomy)
    by_case = read_plain_timelines(timelines, chosen)
    table = without_unfamiliar(surgest.feature_table(by_case, chosen, **options), by_case)
    table = with_landmark(table, by_case, chosen, options.get("first_s"))
    # With the column, `surgest outcomes` can refuse such tables once they are joined again.
    print_table(table.assign(**{ORIGIN_COLUMN: options["origin"]} if "origin" in options else {}).reset_index())


@command(
    "table",
    option("folder", "DIR", "a workspace (default: this folder)", type=Path, nargs="?", default=Path()),
    option("--timelines", None, "default: the annotated, if there are any", choices=["annotated", "predicted"]),
    option("--out", "FILE", "write the table there, and a codebook beside it", type=Path),
)
def table(**options: Any) -> None:
    """Print one row for each case, with its outcomes, covariates and features."""
    with garbage_collection_paused():
        from surgest.commands.table import as_printed
    cases = surgest.cohort_table(**options)
    if "out" not in options:
        print_table(as_printed(cases))


@command(
    "plan",
    option("--kind", None, "of outcome: binary (the default), continuous, ordinal or time_to_event"),
    option("--event-share", "P", "of cases with the event, or whose event is seen (default 0.3)", type=float),
    option("--level-shares", "P,P,...", "of an ordinal outcome (default: four equal ones)", type=_shares),
    option("--auc", "A", "expected of a binary outcome's model (default 0.7)", type=float),
    option("--c-index", "C", "the same for a time to event or an ordinal outcome (default 0.7)", type=float),
    option("--r-squared", "R2", "the same for a continuous outcome (default 0.15)", type=float),
    option("--parameters", "N", "that the model may choose from (default 10)", type=int),
    option("--ratio", "R", "the odds or hazard ratio for one SD of a feature (default 1.5)", type=float),
    option("--difference", "D", "the same for a continuous outcome, in its SDs (default 0.3)", type=float),
    option("--cases-per-surgeon", "N", "default 20", type=int),
    option("--icc", "R", "the outcome's share of variance between surgeons (default 0.05)", type=float),
    option("--feature-icc", "R", "the same for the feature (default 0.5)", type=float),
    option("--power", "P", "default 0.8", type=float),
    option("--alpha", "A", "two-sided, for all primary features together (default 0.05)", type=float),
    option("--primary-features", "N", "how many will be tested (default 1)", type=int),
    switch("--json", "print JSON (default: a table and its assumptions)", dest="as_json"),
)
def plan(as_json: bool = False, **options: Any) -> None:
    """Print how many cases, events and surgeons a study needs, before anyone annotates."""
    from surgest.outcomes.sample_size.plan import PlannedStudy

    planned = surgest.plan_study(**options)
    print_text(json.dumps(planned, indent=2) + "\n" if as_json else PlannedStudy(**planned).as_text())


@command(
    "outcomes",
    option(
        "table",
        "TABLE.csv",
        "case_id, site, surgeon, the outcome and features; also of REDCap, SPSS, Stata or SAS",
        type=Path,
    ),
    option("--outcome", "COLUMN", "yes or no, a number, a time or a grade; with --visit, any name", required=True),
    option("--kind", None, "of outcome, as in params.yaml (default: what its cells and the next three options show)"),
    option("--event", "COLUMN", "the outcome is a time, and this is 1 where the event was seen"),
    option("--horizon", "TIME", "at which to predict and calibrate (default: about the median)", type=float),
    option("--levels", "A,B,C", "the outcome is ordinal, with these levels from lowest to highest"),
    option(
        "--visit", "COLUMN", "the outcome at one visit; repeat it, from first to last", dest="visits", action="append"
    ),
    option("--primary", "FEATURE", "named beforehand, for effects.csv; may be repeated", action="append"),
    OUT,
    option(
        "--better",
        None,
        "which is the good outcome; yes and a longer time are higher (default: neither)",
        choices=["higher", "lower"],
    ),
    option("--covariate", "COLUMN", "a clinical column; may be repeated", dest="covariates", action="append"),
    switch("--use-covariates", "the model takes the covariates too"),
    option("--family", "NAME", "limit the model to families of features", dest="families", action="append"),
    option("--ignore", "COLUMN", "no feature, such as another outcome; may be repeated", action="append"),
    option("--feature", "COLUMN", "your own, beside surgest's; may be repeated", dest="features", action="append"),
    option("--models", "A,B", "of linear, boosting and transformer (default linear,boosting)"),
    option("--during-case", None, "whether the times are seconds from the case's start", choices=["yes", "no"]),
    DICTIONARY,
    option(
        "--join", "FILE", "a table with further columns; may be repeated", dest="joined", type=Path, action="append"
    ),
    option("--length", "COLUMN", "the case's length (default: span_s, or a name like it)"),
    option("--taxonomy", "T", "names the gestures: " + TAXONOMY_HELP),
    option("--protocol", None, "paper lets test surgeons train (default grouped)", choices=["grouped", "paper"]),
    SEED,
)
def outcomes(taxonomy: str | None = None, during_case: str | None = None, **options: Any) -> None:
    """Cross-validate outcome models on a table of cases and features, and test each feature."""
    for name in {"levels", "models"} & options.keys():
        options[name] = [each.strip() for each in options[name].split(",")]
    timed = None if during_case is None else during_case == "yes"
    surgest.study_outcome(taxonomy=_taxonomy(taxonomy), during_case=timed, **options)
    print_text(f"{options['out'] / 'index.html'}\n")


@command(
    "validate",
    option("cohort", "COHORT", "a workspace that need not have run, a case table or a plain table", type=Path),
    option("--model", "REF", "a bundle, an alias, a workspace (default: this folder) or a table's study"),
    OUT,
    option("--attribute", "COLUMN", "for subgroups; may be repeated", dest="attributes", action="append"),
    DICTIONARY,
)
def validate(**options: Any) -> None:
    """Score a frozen model on a cohort that it never saw. Nothing is trained."""
    with garbage_collection_paused():
        validate_model = surgest.validate_model
    validate_model(**options)
    logger.info("Of these files, only %s is free of cases and small cells.", options["out"] / "summary.json")
    print_text(f"{options['out'] / 'index.html'}\n")


@command(
    "combine",
    option("validations", "DIR", "holds a summary.json, or is one; names its cohort", type=Path, nargs="+"),
    OUT,
)
def combine(**options: Any) -> None:
    """Pool the summaries of one model's validations by random effects."""
    surgest.combine_validations(**options)
    print_text(f"{options['out'] / 'index.html'}\n")


STYLE_MODEL = option("--model", "REF", "a trained workspace, or an exported folder (default: this folder)")
START = (
    either(
        option("--start", "LABELS", "the gestures so far, such as G1,G5,G8", type=_labels),
        option("--timeline", "FILE", "the same as a timeline CSV", type=Path),
    ),
    option("--video", "FILE", "the timeline's video, seen as its gestures end", type=Path),
)
SURGEON = option("--surgeon", "NAME", "default: anyone")
TASK = option("--task", "T", "needed if the model knows several")


@command(
    "sample",
    *START,
    option("--keep", "N", "of the timeline's gestures; the rest are drawn anew", type=int),
    SURGEON,
    TASK,
    option("--count", "N", "sequences (default 5)", type=int),
    option("--max-gestures", "N", "in one sequence (default 500)", type=int),
    SEED,
    STYLE_MODEL,
)
def style_sample(**options: Any) -> None:
    """Print gesture sequences in a surgeon's manner."""
    print_table(surgest.sample_style(**_with_start(**options)))


@command("forecast", *START, SURGEON, TASK, STYLE_MODEL)
def style_forecast(**options: Any) -> None:
    """Print the chances of the next gestures after a given start."""
    print_table(surgest.forecast_gestures(**_with_start(**options)))


def _with_start(timeline: Path | None = None, **options: Any) -> dict[str, Any]:
    if timeline:
        from surgest.commands.style import read_start

        options["start"] = read_start(timeline, options.get("model", "."))
    return options


@command("similar", option("--surgeon", "NAME", "with whom the others are compared", required=True), STYLE_MODEL)
def style_similar(**options: Any) -> None:
    """Print the other surgeons, the most similar first."""
    print_table(surgest.similar_surgeons(**options))


@command("export", OUT, WAIVE_PRIVACY, STYLE_MODEL)
def style_export(**options: Any) -> None:
    """Write the style model without its surgeons' names and vectors."""
    logger.info("Wrote %s, which names no surgeon.", surgest.export_style(**options))
