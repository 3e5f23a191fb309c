"""The content of fairness.json. Small groups are left out: their figures can be one patient's or one surgeon's own."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

from surgest.recognition.registry import TITLES
from surgest.rendering.formatting import in_sentence, title_in
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped, StoredAs

# Rates are never published in finer steps.
FINEST_STEP = 0.01
# A group needs so many cases to be judged.
MIN_GROUP_CASES = 10


class GroupFigure(Result):
    """One measure in one group. `cases` is None where it would give a small count away."""

    cases: int | None
    estimate: Annotated[Estimate, StoredAs()]


class MeasureGap(Result):
    """One measure in every group, and the widest gap between them."""

    gap: Estimate
    flagged: bool
    groups: dict[str, GroupFigure]
    # What the groups' rates were rounded to, if they were.
    step: float | None = None

    @property
    def is_rough(self) -> bool:
        return (self.step or 0) > FINEST_STEP


class Mitigation(Result):
    """What a threshold for each group would do to the decisions."""

    # With the model's own threshold, with one that is tuned for all, and with one for each group.
    accuracy_before: Estimate
    accuracy_tuned: Estimate
    accuracy_after: Estimate
    accuracy_lost: Estimate
    constraint: str
    cases: int | None
    share_changed: Number
    # The widest gap between groups, by rate.
    gaps_before: dict[str, Number]
    gaps_after: dict[str, Number]


class GroupComparison(Result):
    """One model's errors in the groups of one attribute."""

    flagged: bool
    cases: int
    comparisons: int
    small_groups: int
    # The measures in which some group was too small to judge.
    unjudged: list[str]
    measures: dict[str, MeasureGap]
    mitigation: Mitigation | Skipped | None = None


class AttributeAudit(Result):
    """The comparisons by one attribute: for each recogniser, and for the model of each outcome."""

    recognisers: dict[str, GroupComparison] | None = None
    outcomes: dict[str, GroupComparison] | None = None


class ComparedModel(NamedTuple):
    """A comparison with what it is of. `model` is a recogniser's name, or an outcome's."""

    attribute: str
    model: str
    is_recogniser: bool
    figures: GroupComparison
    titles: dict[str, str] | None = None

    @property
    def by(self) -> str:
        """Return what a sentence calls the attribute."""
        return title_in(self.attribute, self.titles)

    @property
    def title(self) -> str:
        """Return what a sentence calls the model."""
        return (
            in_sentence(TITLES[self.model]) if self.is_recogniser else f"model of {title_in(self.model, self.titles)}"
        )

    @property
    def decimals(self) -> int:
        return 1 if self.is_recogniser else 2

    @property
    def is_partly_unjudged(self) -> bool:
        return not self.figures.comparisons or bool(self.figures.unjudged)


class FairnessAudit(Result):
    """Every model's errors in the groups of every attribute."""

    flagged: bool = False
    simulated: bool
    notes: list[str]
    named_attributes: list[str]
    attributes: dict[str, AttributeAudit] = {}
    # What pages call the outcomes and the attributes.
    titles: dict[str, str] | None = None

    def compared(self) -> list[ComparedModel]:
        return [
            ComparedModel(attribute, model, is_recogniser, figures, self.titles)
            for attribute, audit in self.attributes.items()
            for is_recogniser, models in ((True, audit.recognisers), (False, audit.outcomes))
            for model, figures in (models or {}).items()
        ]

    def with_comparisons(self, compared: Sequence[ComparedModel]) -> Self:
        """Return a copy that has just these comparisons."""

        def of(attribute: str, recognisers: bool) -> dict[str, GroupComparison] | None:
            return {
                row.model: row.figures
                for row in compared
                if (row.attribute, row.is_recogniser) == (attribute, recognisers)
            } or None

        attributes = {
            row.attribute: AttributeAudit(recognisers=of(row.attribute, True), outcomes=of(row.attribute, False))
            for row in compared
        }
        return self.changed(flagged=any(row.figures.flagged for row in compared), attributes=attributes)


class NoGroups(FairnessAudit, Skipped):
    """The audit of a cohort in which no groups can be compared."""
