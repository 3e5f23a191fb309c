"""Which features go with each outcome."""

from collections.abc import Iterator, Mapping, Sequence

from surgest.analyses.outcomes.answer import NO_OUTCOME, warned
from surgest.core.wording import counted
from surgest.outcomes.effects.associations import MAX_Q
from surgest.outcomes.effects.primary_effects import PrimaryEffect
from surgest.outcomes.studies.results import Association, AssociationResult, main_study
from surgest.rendering.answer import Answer
from surgest.rendering.formatting import between, joined
from surgest.stats.results import Skipped

NAMED_FEATURES = 3


def associations_answer(studies: Mapping[str, Mapping[str, AssociationResult | Skipped]]) -> Answer:
    """Sum up the main study of each outcome. `studies` are by outcome, and then by the source of the timelines."""
    if not studies:
        return NO_OUTCOME
    main = {name: main_study(by_source) for name, by_source in studies.items()}
    done = {name: study for name, study in main.items() if isinstance(study, AssociationResult)}
    shown = {name: features for name, study in done.items() if (features := _shown_features(study))}
    verdicts = [f"For {name}, {_directions(features, done[name])}." for name, features in shown.items()]
    if others := [name for name in done if name not in shown]:
        subject = done[others[0]].subject.removesuffix("s")
        adjusted = ", once the covariates are allowed for" * any(
            done[name].unadjusted_discoveries and not done[name].discoveries for name in others
        )
        verdicts.append(f"No {subject} is shown to go with {joined(others, 'or')}{adjusted}.")
    details = [
        f"There is no study of {name}: {study.reason}."
        if isinstance(study, Skipped)
        else _primary_count(name, study) + scan_finding(name, study, briefly=True) + warned(study.warnings)
        for name, study in main.items()
    ]
    return Answer(
        " ".join(verdicts) or "No outcome could be studied.",
        details,
        "Among hundreds of features, one in twenty looks linked by chance alone, so the tests allow for their number. "
        "A ratio of 1, or a difference of 0, is no effect. A link is not a cause.",
        "Report the features that you named beforehand. Treat those of the scan as leads to test in new cases."
        if any(study.primary for study in done.values())
        else "Choose a few features before you look at the outcomes of new cases, and list them under the outcome's "
        "`primary` in params.yaml. Only that can confirm a link.",
        any(study.warnings for study in done.values()),
    )


def primary_findings(name: str, study: AssociationResult) -> Iterator[str]:
    """Yield a sentence on each feature that was named beforehand."""
    for effect in study.effects:
        within = effect.given_surgeons
        if problem := (effect.problem_within if within else effect.problem) or effect.problem * (not effect.shown):
            yield f"The effect of “{effect.meaning}” on {name} could not be tested: {problem}."
            continue
        estimate = between(*(effect.within_per_sd if within else effect.overall_per_sd))
        is_penalised = effect.penalised_within if within else effect.penalised
        penalty = ", with Firth's penalty since it separated the outcomes" * is_penalised
        yield (
            f"For “{effect.meaning}”, which was named beforehand, the {effect.measure} for {name} was {estimate} per "
            f"standard deviation{' within surgeons' * within}{penalty}, which "
            f"{'shows' if effect.shown else 'does not show'} an association."
        )


def scan_finding(name: str, study: AssociationResult, briefly: bool = False) -> str:
    """Return the sentences on what the exploratory scan found."""
    if not study.tested:
        return f"No other feature could be tested, since {name} differs within no surgeon, nor among several."
    scan = f"In a scan of {counted(study.tested, 'feature')}"
    scan += " that was adjusted for the covariates" * study.is_adjusted
    if not study.discoveries:
        return f"{scan}, none was associated with {name} once their number was allowed for."
    sentences = [f"{scan}, {counted(study.discoveries, 'was', 'were')} associated with {name}."]
    if study.unreliable_discoveries:
        count = counted(study.unreliable_discoveries, "of them agrees", "of them agree")
        sentences.append(f"But {count} too poorly between predicted and annotated timelines to be named as a finding.")
    if (discoveries := _discoveries(study)) and not briefly:
        sentences.append(f"Most clearly, {_directions(discoveries, study)}.")
    return " ".join(sentences)


def _primary_count(name: str, study: AssociationResult) -> str:
    if not study.effects:
        return ""
    shown = counted(sum(effect.shown for effect in study.effects), "was", "were")
    return f"Of {counted(len(study.effects), 'feature')} that you named beforehand, {shown} associated with {name}. "


def _discoveries(study: AssociationResult) -> list[Association]:
    return [association for association in study.strongest if association.q < MAX_Q]


def _shown_features(study: AssociationResult) -> list[PrimaryEffect | Association]:
    confirmed = {name: effect for name, effect in (study.primary or {}).items() if effect.shown}
    return [*confirmed.values(), *(each for each in _discoveries(study) if each.feature not in confirmed)]


def _directions(features: Sequence[PrimaryEffect | Association], study: AssociationResult) -> str:
    """Return a clause on whether the first few features are higher or lower in the cases of the study's direction."""
    sides: dict[str, list[str]] = {"higher": [], "lower": []}
    for feature in features[:NAMED_FEATURES]:
        caution = " (though not among one surgeon's cases)" if feature.differs_within else ""
        sides["higher" if feature.higher else "lower"].append(f"“{feature.meaning}”{caution}")
    clauses = [f"{joined(names)} {'is' if len(names) == 1 else 'are'} {side}" for side, names in sides.items() if names]
    return f"{', and '.join(clauses)}{',' * (len(clauses) - 1)} in {study.direction}"
