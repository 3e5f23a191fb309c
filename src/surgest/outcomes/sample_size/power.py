"""What it costs that one surgeon's cases are alike, and the power of the test of one feature.

The formulas of Hsieh, Schoenfeld and Whitehead take the information at no effect, and so ask for too few cases when
the effect is large. The expected likelihood ratio (Self, Mauritsen and Ohara, Biometrics 1992) agrees with them for
small effects and holds for larger ones.
"""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from surgest.outcomes.sample_size.criteria import fewest
from surgest.outcomes.sample_size.endpoints import Endpoint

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


@dataclass(frozen=True)
class EffectTest:
    """A two-sided, cluster-robust test of one of so many primary features.

    Holm's correction tests the strongest at `alpha / tests`, so that level is safe for each.
    """

    endpoint: Endpoint
    power: float = 0.8
    alpha: float = 0.05
    tests: int = 1

    def textbook_cases(self, effect: float) -> int:
        """Return the independent cases that the endpoint's published formula asks for."""
        noncentrality = (ndtri(self.power) - ndtri(self._tail())) ** 2
        return ceil(noncentrality / (self.endpoint.slope(effect) ** 2 * self.endpoint.null_information()))

    def cases(self, effect: float, clustering: Clustering) -> int:
        """Return the fewest cases that find the effect over all surgeons."""
        ratio = self.endpoint.likelihood_ratio(self.endpoint.slope(effect))
        return fewest(lambda cases: ratio >= self._ratio_needed(cases, clustering.spread(cases)), FEWEST_SURGEONS)

    def cases_within_surgeons(self, effect: float, clustering: Clustering) -> int:
        """Return the fewest cases that find the effect from the differences among each surgeon's own cases."""
        # The part of the feature that lies between surgeons is of no use here.
        ratio = self.endpoint.likelihood_ratio(self.endpoint.slope(effect) * (1 - clustering.feature_icc) ** 0.5)

        def is_enough(cases: int) -> bool:
            # Each surgeon's own level uses up one case, and what is left is independent.
            caseload = clustering.spread(cases).cases_per_surgeon
            contrasts = replace(clustering, cases_per_surgeon=caseload - 1, feature_icc=0)
            return ratio >= self._ratio_needed(cases * (1 - 1 / caseload), contrasts)

        return fewest(is_enough, 2 * FEWEST_SURGEONS)

    def detectable(self, cases: int, clustering: Clustering) -> float | None:
        """Return the smallest effect that so many cases find over all surgeons, or None if it is implausibly large."""
        needed = self._ratio_needed(cases, clustering)
        largest = self.endpoint.slope(self.endpoint.largest_effect)
        if self.endpoint.likelihood_ratio(largest) < needed:
            return None
        slope = brentq(lambda slope: self.endpoint.likelihood_ratio(slope) - needed, 0, largest, rtol=1e-6)
        return self.endpoint.effect(slope)

    def level_in_words(self) -> str:
        return f"{self.alpha:g}" if self.tests == 1 else f"{self.alpha:g} / {self.tests:,}"

    def _ratio_needed(self, cases: float, clustering: Clustering) -> float:
        freedom = clustering.degrees_of_freedom(cases)
        critical = -stdtrit(freedom, self._tail())
        # The normal approximation to the noncentral t (Abramowitz and Stegun, 26.7.10).
        shift = critical * (1 - 1 / (4 * freedom)) + ndtri(self.power) * (1 + critical**2 / (2 * freedom)) ** 0.5
        return float(shift**2 * clustering.slope_design_effect() / cases)

    def _tail(self) -> float:
        return self.alpha / self.tests / 2
