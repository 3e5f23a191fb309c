"""What it costs that one surgeon's cases are alike."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

from surgest.outcomes.sample_size.criteria import fewest

# Fewer cannot show how surgeons differ, however many cases each has.
FEWEST_SURGEONS = 10
# Gestures are largely a surgeon's habit, so half of a feature's variance is taken to lie between surgeons.
USUAL_FEATURE_ICC = 0.5


@dataclass(frozen=True)
class Clustering:
    """How cases fall to surgeons, and the intraclass correlations of the outcome and of a feature.

    `caseload_cv` is the coefficient of variation of the surgeons' numbers of cases.
    """

    cases_per_surgeon: float
    icc: float
    feature_icc: float = USUAL_FEATURE_ICC
    caseload_cv: float = 0.0

    def surgeons(self, cases: int) -> int:
        """Return how many surgeons a study of this size needs."""
        return max(FEWEST_SURGEONS, ceil(round(cases / self.cases_per_surgeon, 9)))

    def spread(self, cases: int) -> Self:
        """Return this clustering, with fewer cases for each surgeon if so many would have too few surgeons."""
        return replace(self, cases_per_surgeon=min(self.cases_per_surgeon, cases / FEWEST_SURGEONS))

    def cases_worth(self, independent: int) -> int:
        """Return the fewest cases that are worth so many independent ones."""
        start = max(independent, FEWEST_SURGEONS)
        return fewest(lambda cases: cases >= independent * self.spread(cases).design_effect(), start)

    def design_effect(self) -> float:
        """Return how many cases are worth one independent case, for a mean (Kish 1965; Eldridge et al., IJE 2006)."""
        return 1 + (self._weighted_caseload() - 1) * self.icc

    def slope_design_effect(self) -> float:
        """Return the design effect of a slope, which suffers only as far as its feature clusters too (Scott and Holt,
        JASA 1982).
        """
        return 1 + (self._weighted_caseload() - 1) * self.icc * self.feature_icc

    def degrees_of_freedom(self, cases: float) -> float:
        """Return what Satterthwaite's approximation is expected to give a cluster-robust test of a normal slope.

        It is the number of surgeons less one, over one plus the relative variance of their sums of squares.
        """
        unevenness = 2 * (self.feature_icc**2 + (1 - self.feature_icc**2) / self.cases_per_surgeon)
        return max(1.0, (cases / self.cases_per_surgeon - 1) / ((1 + unevenness) * (1 + self.caseload_cv**2)))

    def _weighted_caseload(self) -> float:
        return self.cases_per_surgeon * (1 + self.caseload_cv**2)
