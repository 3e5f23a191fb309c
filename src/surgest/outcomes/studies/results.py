"""The results of the studies of an outcome, as reports/metrics holds them. None has a case's id or a surgeon's name."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import RootModel

from surgest.outcomes.effects.over_visits import VisitMean
from surgest.outcomes.effects.primary_effects import PrimaryEffect
from surgest.outcomes.measures.measure import Performance
from surgest.outcomes.sample_size.adequacy import EffectAdequacy, ModelAdequacy
from surgest.outcomes.settings import Family, Protocol
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped, StoredAs

Study = TypeVar("Study", bound=Result)


class SiteFlow(Result):
    """How many of a site's cases were studied. Any other counts under the first reason that left it out."""

    cases: int
    missing_outcome: int
    unfamiliar: int
    before_landmark: int | None = None
    missing_features: int
    studied: int


class AssumptionCheck(Result):
    """A test of what the kind's regression assumes, such as proportional hazards."""

    name: str
    p: Number


class PredictionResult(Performance):
    """How well an outcome is predicted in repeated nested cross-validation. The estimates are of the whole method."""

    # The headline as a mean over the first partition's folds, and how much it would vary with other partitions.
    within_folds: Number
    seed_sd: Number
    better_than_chance: bool
    # Whether the surgeons were too few for the intervals to allow for them.
    given_surgeons: bool
    models: dict[Family, Performance]
    folds_won: dict[Family, int]
    final_model: Family
    # The baselines. `majority` always predicts the training cases' mean.
    before_recalibration: Performance | None = None
    majority: Performance
    length_alone: Performance | None = None
    gestures_alone: Performance | None = None
    covariates_alone: Performance | None = None
    covariates_and_length: Performance | None = None
    with_covariates: Performance | None = None
    # The ranking of only the pairs of one surgeon's or one site's cases, and whether it differs from the overall one.
    within_surgeons: Performance | None = None
    differs_within_surgeons: bool | None = None
    within_sites: Performance | None = None
    differs_within_sites: bool | None = None
    gain_over_length: Performance | None = None
    length_does_as_well: bool | None = None
    gain_over_covariates: Performance | None = None
    adds_to_covariates: bool | None = None
    assumption: AssumptionCheck | None = None
    # The accuracy as the paper gives it, under its protocol.
    over_folds: Performance | None = None
    sample_size: ModelAdequacy
    exploratory: bool
    exploratory_because: list[str]
    warnings: list[str]
    protocol: Protocol
    # What the pages call the features, in the plural.
    subject: str
    landmark_s: float | None
    cases: int
    clusters: int
    folds: int
    repeats: int
    features: int
    unreliable_left_out: int
    uses_covariates: bool
    # How many cases lack a covariate, or only whether any does where the count would be small.
    imputed: int | bool
    outcome_mean: Number
    horizon: float | None = None
    sites: dict[str, SiteFlow]
    simulated: bool

    def scopes(self) -> list[tuple[str, Performance, bool]]:
        """Return "surgeon" and "site" where there is a ranking within them, with that and whether it differs."""
        scopes = (
            ("surgeon", self.within_surgeons, self.differs_within_surgeons),
            ("site", self.within_sites, self.differs_within_sites),
        )
        return [(scope, within, bool(differs)) for scope, within, differs in scopes if within]


class Association(Result):
    """How one feature of a scan goes with the outcome, as Cohen's d."""

    feature: str
    meaning: str
    cases: int
    overall: Annotated[Estimate, StoredAs("d")]
    p: Number
    q: Number
    within: Annotated[Estimate, StoredAs("d_within", "low_within", "high_within")]
    q_within: Number
    differs_within: bool
    d_unadjusted: Number | None = None
    p_unadjusted: Number | None = None
    q_unadjusted: Number | None = None
    # Whether the feature is higher in the cases of the study's `direction`, and the same if those are the good ones.
    higher: bool
    higher_is_good: bool | None


class AssociationResult(Result):
    """Which features go with an outcome: the exploratory scan, and the effects of any that were named beforehand."""

    cases: int
    clusters: int
    subject: str
    # The cases in which a feature with a positive d is higher.
    direction: str
    features: int
    repeated_features: int
    tested: int
    discoveries: int
    discoveries_overall: int
    tested_within_surgeons: int
    discoveries_within_surgeons: int
    differ_within_surgeons: int
    unreliable_discoveries: int
    strongest: list[Association]
    student_below_5_percent: int
    exploratory: bool
    given_surgeons: bool
    warnings: list[str]
    notes: list[str]
    simulated: bool
    # These four are set if the scan was adjusted for covariates. `imputed` is as in a `PredictionResult`.
    adjusted_discoveries: int | None = None
    adjusted_cases: int | None = None
    unadjusted_discoveries: int | None = None
    imputed: int | bool | None = None
    primary: dict[str, PrimaryEffect] | None = None
    primary_sample_size: EffectAdequacy | None = None
    # For an outcome at several visits, its mean at each.
    course: list[VisitMean] | None = None
    # The outcomes that are the same measure at other visits, for which the tests are corrected.
    other_visits: list[str] | None = None

    @property
    def is_adjusted(self) -> bool:
        return self.adjusted_discoveries is not None

    @property
    def effects(self) -> list[PrimaryEffect]:
        """Return the effects of the primary features, if there are any."""
        return list((self.primary or {}).values())


class EffectAgreement(Result):
    """How well some features' d from predicted timelines agrees with their d from annotated ones."""

    features: int
    sign_agreement: Number
    correlation: Number
    mean_absolute_difference: Number


class PerformanceComparison(Result):
    """The headline of an outcome's model from each source of timelines, on the same cases."""

    predicted: Estimate
    annotated: Estimate
    difference: Estimate


class OutcomeConcordance(Result):
    """Whether both sources of timelines tell the same story of one outcome."""

    cases: int
    # How many features each source's top list has, and how many are in both.
    top: int
    overlap: int
    shared_top: EffectAgreement
    annotated_top: EffectAgreement
    all_features: EffectAgreement
    performance: PerformanceComparison | None = None


class Grades(Result):
    """How many features have each grade of agreement between predicted and annotated timelines."""

    good: int = 0
    moderate: int = 0
    poor: int = 0
    unknown: int = 0


class ConcordanceResult(Result):
    """Whether predicted timelines can stand in for annotated ones, on the cases that have both."""

    cases: int
    simulated: bool
    features: Grades
    outcomes: dict[str, OutcomeConcordance | Skipped]


class SkippedConcordance(Skipped):
    cases: int
    simulated: bool


class PredictionResults(RootModel[dict[str, dict[str, PredictionResult | Skipped]]]):
    """The content of outcomes.json: by outcome, and then by the source of the timelines."""

    def of(self, name: str, source: str) -> PredictionResult:
        """Return the result of a study that is known to have been run."""
        result = self.root[name][source]
        assert isinstance(result, PredictionResult)
        return result


def main_study(by_source: Mapping[str, Study | Skipped]) -> Study | Skipped:
    """Return an outcome's study of the timelines that params.yaml prefers or, if that was skipped, of the others."""
    return min(by_source.values(), key=lambda study: isinstance(study, Skipped))
