"""Whether gestures predict each outcome, and which of them go with it."""

from collections.abc import Iterator, Mapping
from typing import Any

from surgest.core.wording import counted
from surgest.outcomes.effects.associations import MAX_Q
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome
from surgest.rendering.answer import INTERVALS, Answer, Metrics, lies_above, main_study
from surgest.rendering.formatting import (
    MEASURES,
    between,
    capitalised,
    figure_of,
    has_interval,
    joined,
    number,
    with_article,
)

# By outcome, and then by the source of the timelines.
Studies = Mapping[str, Mapping[Any, Metrics]]

NAMED_FEATURES = 3
NO_OUTCOME = Answer(
    "No outcome is studied.", next_step="Name a column of the case table under `outcomes` in params.yaml."
)
SCALES = {
    "auc": "An AUC is the chance of ranking a case with yes above one with no: 0.5 is guessing, and 1 is always right.",
    "c_index": "A C-index is the chance of ranking two cases rightly: 0.5 is guessing, and 1 is always right.",
    "spearman": "A Spearman correlation of 0 is guessing, and 1 is a perfect ranking.",
}


def outcomes_answer(studies: Studies, outcomes: Mapping[str, Outcome]) -> Answer:
    if not studies:
        return NO_OUTCOME
    main = {name: main_study(by_source)[1] for name, by_source in studies.items()}
    by_verdict: dict[str, list[str]] = {}
    for name, metrics in main.items():
        by_verdict.setdefault(_verdict(metrics), []).append(name)
    done = {name: metrics for name, metrics in main.items() if "skipped" not in metrics}
    details = [
        " ".join(study_findings(name, metrics, outcomes[name], briefly=True)) + _warned(metrics)
        if name in done
        else f"There is no study of {name}: {metrics['skipped']}."
        for name, metrics in main.items()
    ]
    scales = dict.fromkeys(SCALES[kind_of(outcomes[name]).measure] for name in done)
    return Answer(
        " ".join(verdict.format(joined(names)) for verdict, names in by_verdict.items()),
        details,
        " ".join([*scales, INTERVALS]) if done else "",
        _next_step(list(done.values())),
        any(metrics["warnings"] for metrics in done.values()),
    )


def study_findings(name: str, metrics: Metrics, outcome: Outcome, briefly: bool = False) -> Iterator[str]:
    """The sentences that sum up one study, wherever it is told. Even `briefly`, they keep every caution."""
    kind = kind_of(outcome)
    measure, subject, cases = kind.measure, metrics["subject"], f"{metrics['cases']:,} cases"
    inputs = subject + " and covariates" * metrics["uses_covariates"]
    if landmark_s := metrics["landmark_s"]:
        cases = f"a landmark analysis of the {cases} that were still under way at {landmark_s:g} s"
        inputs = inputs.replace(subject, f"{subject} up to then")
    yield (
        f"In {cases}, {inputs} predicted {name} with {with_article(MEASURES[measure])} of "
        f"{figure_of(metrics, measure)}{against_chance(metrics, kind)}."
    )
    if metrics["given_surgeons"]:
        yield f"This holds only for the {counted(metrics['clusters'], 'surgeon')} of this cohort."
    for scope in ("surgeon", "site"):
        differs = metrics.get(f"differs_within_{scope}s")
        if differs or (scope == "surgeon" and "within_surgeons" in metrics and not briefly):
            within = figure_of(metrics[f"within_{scope}s"], measure)
            yield (
                f"Among the cases of one {scope} it was {within}{f', so the {scope} matters to it' if differs else ''}."
            )
    if "length_alone" in metrics:
        caution = f", and {subject} were not shown to do better" if metrics["length_does_as_well"] else ""
        yield f"The length of a case alone gave {figure_of(metrics['length_alone'], measure)}{caution}."
    if "gain_over_covariates" in metrics:
        adds = "add" if metrics["adds_to_covariates"] else "are not shown to add"
        yield f"{subject.capitalize()} {adds} to {_known(metrics)}." if briefly else _beside_covariates(metrics, kind)
    if metrics["exploratory"]:
        because = "" if briefly else f": {'; '.join(metrics['exploratory_because'])}"
        yield f"The study is exploratory, which means that it is too small to confirm what it finds{because}."


def against_chance(figures: Metrics, kind: OutcomeKind) -> str:
    """The clause that follows a score."""
    low, high = (figures["interval"][kind.measure][side] for side in ("low", "high"))
    if lies_above(figures, kind.measure, kind.chance):
        return ", which is better than chance"
    if has_interval(figures[kind.measure], low, high):
        return ", which is not shown to be better than chance"
    return ", but too few cases differ in outcome to say how sure that is"


def associations_answer(studies: Studies) -> Answer:
    if not studies:
        return NO_OUTCOME
    main = {name: main_study(by_source)[1] for name, by_source in studies.items()}
    done = {name: metrics for name, metrics in main.items() if "skipped" not in metrics}
    shown = {name: features for name, metrics in done.items() if (features := _shown_features(metrics))}
    verdicts = [f"For {name}, {_directions(features, done[name])}." for name, features in shown.items()]
    if others := [name for name in done if name not in shown]:
        subject = done[others[0]]["subject"].removesuffix("s")
        adjusted = ", once the covariates are allowed for" * any(
            done[name].get("unadjusted_discoveries", 0) > done[name]["discoveries"] == 0 for name in others
        )
        verdicts.append(f"No {subject} is shown to go with {joined(others, 'or')}{adjusted}.")
    details = [
        _primary_count(name, metrics) + scan_finding(name, metrics, briefly=True) + _warned(metrics)
        if name in done
        else f"There is no study of {name}: {metrics['skipped']}."
        for name, metrics in main.items()
    ]
    return Answer(
        " ".join(verdicts) or "No outcome could be studied.",
        details,
        "Among hundreds of features, one in twenty looks linked by chance alone, so the tests allow for their number. "
        "A ratio of 1, or a difference of 0, is no effect. A link is not a cause.",
        "Report the features that you named beforehand. Treat those of the scan as leads to test in new cases."
        if any("primary" in metrics for metrics in done.values())
        else "Choose a few features before you look at the outcomes of new cases, and list them under the outcome's "
        "`primary` in params.yaml. Only that can confirm a link.",
        any(metrics["warnings"] for metrics in done.values()),
    )


def primary_findings(name: str, metrics: Metrics) -> Iterator[str]:
    for row in metrics.get("primary", {}).values():
        end = "_within" if row["given_surgeons"] else ""
        if problem := row[f"problem{end}"] or row["problem"] * (not row["shown"]):
            yield f"The effect of “{row['meaning']}” on {name} could not be tested: {problem}."
            continue
        estimate = between(*(row[f"{each}{end}_per_sd"] for each in ("estimate", "low", "high")))
        penalty = ", with Firth's penalty since it separated the outcomes" * row[f"penalised{end}"]
        yield (
            f"For “{row['meaning']}”, which was named beforehand, the {row['measure']} for {name} was {estimate} per "
            f"standard deviation{' within surgeons' if end else ''}{penalty}, which "
            f"{'shows' if row['shown'] else 'does not show'} an association."
        )


def _primary_count(name: str, metrics: Metrics) -> str:
    if not (rows := metrics.get("primary", {}).values()):
        return ""
    shown = counted(sum(row["shown"] for row in rows), "was", "were")
    return f"Of {counted(len(rows), 'feature')} that you named beforehand, {shown} associated with {name}. "


def scan_finding(name: str, metrics: Metrics, briefly: bool = False) -> str:
    if not metrics["tested"]:
        return f"No other feature could be tested, since {name} differs within no surgeon, nor among several."
    found, scan = _discoveries(metrics), f"In a scan of {counted(metrics['tested'], 'feature')}"
    scan += " that was adjusted for the covariates" * ("adjusted_discoveries" in metrics)
    if not metrics["discoveries"]:
        return f"{scan}, none was associated with {name} once their number was allowed for."
    sentences = [f"{scan}, {counted(metrics['discoveries'], 'was', 'were')} associated with {name}."]
    if unreliable := metrics["unreliable_discoveries"]:
        count = counted(unreliable, "of them agrees", "of them agree")
        sentences.append(f"But {count} too poorly between predicted and annotated timelines to be named as a finding.")
    if found and not briefly:
        sentences.append(f"Most clearly, {_directions(found, metrics)}.")
    return " ".join(sentences)


def _discoveries(metrics: Metrics) -> list[Metrics]:
    return [row for row in metrics["strongest"] if row["q"] < MAX_Q]


def _shown_features(metrics: Metrics) -> list[Metrics]:
    primary = {name: row for name, row in metrics.get("primary", {}).items() if row["shown"]}
    return [*primary.values(), *(row for row in _discoveries(metrics) if row["feature"] not in primary)]


def _directions(rows: list[Metrics], metrics: Metrics) -> str:
    """A clause on whether the first few features are higher or lower in the cases of the study's `direction`."""
    sides: dict[str, list[str]] = {"higher": [], "lower": []}
    for row in rows[:NAMED_FEATURES]:
        caution = " (though not among one surgeon's cases)" if row["differs_within"] else ""
        sides["higher" if row["higher"] else "lower"].append(f"“{row['meaning']}”{caution}")
    clauses = [f"{joined(own)} {'is' if len(own) == 1 else 'are'} {side}" for side, own in sides.items() if own]
    return f"{', and '.join(clauses)}{',' * (len(clauses) - 1)} in {metrics['direction']}"


def _verdict(metrics: Metrics) -> str:
    if "skipped" in metrics:
        return "No model of {} could be tested."
    subject = metrics["subject"]
    inputs = subject.capitalize() + " and covariates" * metrics["uses_covariates"]
    if not metrics["better_than_chance"]:
        return f"{inputs} are not shown to predict {{}}."
    if metrics.get("length_does_as_well"):
        return f"{inputs} predict {{}}, but {subject} are not shown to do better than the length of a case."
    if metrics.get("adds_to_covariates") is False:
        return f"{inputs} predict {{}} better than chance, but {subject} are not shown to add to {_known(metrics)}."
    return f"{inputs} predict {{}} better than chance."


def _known(metrics: Metrics) -> str:
    return "the clinical covariates" + " and the length of a case" * ("covariates_and_length" in metrics)


def _beside_covariates(metrics: Metrics, kind: OutcomeKind) -> str:
    subject, without = metrics["subject"], metrics.get("covariates_and_length", metrics["covariates_alone"])
    alone, both = without[kind.measure], metrics["with_covariates"][kind.measure]
    floored = ", with a score below chance counted as chance," if alone is not None and alone < kind.chance else ""
    reading = "shows that" if metrics["adds_to_covariates"] else "is too small or too uncertain to show that"
    return (
        f"{capitalised(_known(metrics))} gave {number(alone)} without {subject} and {number(both)} with them. The "
        f"difference{floored} was {figure_of(metrics['gain_over_covariates'], kind.measure)}, which {reading} "
        f"{subject} add to them."
    )


def _warned(metrics: Metrics) -> str:
    return f" Read this study's {counted(len(metrics['warnings']), 'warning')}." if metrics["warnings"] else ""


def _next_step(studies: list[Metrics]) -> str:
    if not studies:
        return "Add cases that have both a timeline and the outcome, and run `dvc repro` again."
    if any(metrics.get("length_does_as_well") for metrics in studies):
        return "Study only the first seconds of each case, by setting `features.first_s` in params.yaml."
    if any(metrics["better_than_chance"] for metrics in studies):
        return "Confirm it on new cases, best at another hospital: `surgest plan` says how many that takes."
    return "This does not show that there is no link. `surgest plan` says how many cases it takes to find one."
