"""The cases, events and surgeons that each aim of a study needs, and the plan in words."""

import textwrap
from dataclasses import dataclass
from typing import Any

from surgest.core.wording import counted
from surgest.outcomes.sample_size import criteria
from surgest.outcomes.sample_size.clustering import FEWEST_SURGEONS, Clustering
from surgest.outcomes.sample_size.endpoints import ContinuousEndpoint, Endpoint
from surgest.outcomes.sample_size.power import EffectTest
from surgest.outcomes.sample_size.wording import effect_in_words, performance_in_words

AIMS = {
    "development": "Develop a prediction model",
    "validation": "Validate a model",
    "validation_of_discrimination": "Validate it, without its calibration",
    "effect": "Find the effect over all surgeons",
    "effect_within_surgeons": "Find the effect within surgeons",
}


@dataclass(frozen=True)
class Plan:
    """Everything that a sample size assumes."""

    test: EffectTest
    clustering: Clustering
    parameters: int
    performance: float
    effect: float

    @property
    def endpoint(self) -> Endpoint:
        return self.test.endpoint

    def needs(self) -> dict[str, dict[str, Any] | None]:
        """For each of `AIMS`, its size; or None where no size would do."""
        worth = self.clustering.cases_worth
        validation = self.endpoint.cases_to_validate(self.performance)
        return {
            "development": self._size(worth(self.endpoint.cases_to_develop(self.parameters, self.performance))),
            "validation": self._size(worth(max(validation.values()))),
            "validation_of_discrimination": self._size(worth(validation["discrimination"])),
            "effect": self._size(self.test.cases(self.effect, self.clustering)),
            "effect_within_surgeons": (
                self._size(self.test.cases_within_surgeons(self.effect, self.clustering))
                if self._varies_within_surgeons()
                else None
            ),
        }

    def notes(self) -> list[str]:
        """The assumptions and methods, as paragraphs for a protocol."""
        endpoint, clustering, test = self.endpoint, self.clustering, self.test
        is_continuous = isinstance(endpoint, ContinuousEndpoint)
        effect = effect_in_words(endpoint, self.effect, digits=6)
        within = (
            ""
            if self._varies_within_surgeons()
            else " An effect within surgeons needs two cases or more from each, and a feature that varies among them."
        )
        return [
            f"The outcome is {endpoint.in_words()}. Count only cases that have both an outcome and a timeline.",
            f"Each surgeon gives up to {counted(round(clustering.cases_per_surgeon), 'case')}, and there are at least "
            f"{FEWEST_SURGEONS} surgeons. The outcome's intraclass correlation is {clustering.icc:g}, so a model needs "
            f"up to {clustering.design_effect():.2f} times as many cases as if they were independent.",
            f"The model has {counted(self.parameters, 'candidate parameter')} and "
            f"{performance_in_words(endpoint, self.performance)}. Its development aims at a shrinkage factor of "
            f"{criteria.SHRINKAGE:g} or more, an optimism of at most {criteria.OPTIMISM:g} in R², and "
            + (
                "the residual standard deviation to within 10 %"
                if is_continuous
                else f"the overall risk to within {criteria.RISK_MARGIN:g}"
            )
            + " (Riley et al., BMJ 2020).",
            f"Validation aims at 95 % intervals of width {criteria.PERFORMANCE_WIDTH:g} for the "
            f"{endpoint.performance_name} and {criteria.CALIBRATION_WIDTH:g} for the calibration slope"
            + (" (Archer" if is_continuous else " and for observed over expected (Riley")
            + " et al., Stat Med 2021).",
            f"The effect is {effect} for one standard deviation of a feature whose "
            f"intraclass correlation is {clustering.feature_icc:g}. The test is two-sided, with {test.power * 100:g} % "
            f"power at a level of {test.level_in_words()}. With independent cases, {endpoint.formula} gives "
            f"{counted(test.textbook_cases(self.effect), 'case')}; the table also allows for surgeons and for the "
            f"effect's size.{within}",
        ]

    def _varies_within_surgeons(self) -> bool:
        return self.clustering.cases_per_surgeon >= 2 and self.clustering.feature_icc < 1

    def _size(self, cases: int) -> dict[str, Any]:
        return {"cases": cases, "events": self.endpoint.events(cases), "surgeons": self.clustering.surgeons(cases)}


def plan_text(needs: dict[str, dict[str, Any] | None], notes: list[str]) -> str:
    """A table of the needs, with no column of events where there are none, and then the notes."""
    columns = [key for key, value in (needs["development"] or {}).items() if value is not None]
    rows = [["To", *(column.capitalize() for column in columns)]]
    rows += [[AIMS[aim], *(f"{size[column]:,}" if size else "-" for column in columns)] for aim, size in needs.items()]
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    table = "\n".join("  ".join([aim.ljust(first), *map(str.rjust, cells, widths)]) for aim, *cells in rows)
    return "\n\n".join([table, *(textwrap.fill(note, 100) for note in notes)]) + "\n"
