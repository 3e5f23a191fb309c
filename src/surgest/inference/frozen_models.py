"""The models of a workspace, a bundle or an alias, as a validation takes them."""

from collections.abc import Mapping

from surgest.inference.bundle import Models
from surgest.inference.judged_recogniser import UNJUDGED
from surgest.outcomes.trained.model import OutcomeModel, TrainedOutcome
from surgest.recognition.registry import judge_of, method_type
from surgest.validation.development import Development, DevelopmentFigures
from surgest.validation.figures import Estimate
from surgest.validation.frozen import OUTCOME_MODEL, FrozenModels, FrozenOutcome


def frozen_models(models: Models, records: Mapping[str, Development]) -> FrozenModels:
    """`records` may be of further models too."""
    name = models.config.recogniser
    hashes = {each: models.hash_of(each) for each in (name, OUTCOME_MODEL) if models.has(each)}
    recogniser = method_type(name).config_type.read(models.config_file(name)) if name in hashes else None
    outcome = OutcomeModel.load(models.folder / "outcome") if OUTCOME_MODEL in hashes else None
    configs = [each for each in (recogniser, outcome.config if outcome else None) if each]
    figures = records[OUTCOME_MODEL].figures if OUTCOME_MODEL in records else {}
    return FrozenModels(
        hashes=hashes,
        records={each: records[each] for each in hashes if each in records},
        outcomes={
            column: FrozenOutcome(
                predictor=outcome.predictors[column],
                covariates=trained.covariates,
                development=figures.get(column) or _headline(trained),
                timelines=trained.timelines,
                knows_length=trained.knows_length,
            )
            for column, trained in outcome.config.outcomes.items()
        }
        if outcome
        else {},
        simulated=any(each.simulated for each in configs),
        taxonomy=configs[0].taxonomy,
        recogniser=name if recogniser else None,
        rate_hz=recogniser.rate_hz if recogniser else None,
        first_s=outcome.config.first_s if outcome else None,
        shares_recogniser=bool(outcome and outcome.config.recogniser_hash),
        notes=[UNJUDGED] if recogniser and not models.has(judge_of(name)) else [],
    )


def _headline(trained: TrainedOutcome) -> DevelopmentFigures:
    """All that a model of the first release knows of its cross-validation."""
    own = trained.cross_validation
    estimate = Estimate(value=own.estimate, low=own.low, high=own.high)
    return DevelopmentFigures(cases=own.cases, estimates={own.measure: estimate})
