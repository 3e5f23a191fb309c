"""The cases, events and surgeons that each aim of a study needs, and the plan in words."""

import textwrap
from dataclasses import dataclass

from surgest.core.wording import counted
from surgest.outcomes.sample_size import criteria
from surgest.outcomes.sample_size.endpoints import Endpoint
from surgest.outcomes.sample_size.power import FEWEST_SURGEONS, Clustering, EffectTest
from surgest.stats.results import Result

AIMS = {
    "development": "Develop a prediction model",
    "validation": "Validate a model",
    "validation_of_discrimination": "Validate it, without its calibration",
    "effect": "Find the effect over all surgeons",
    "effect_within_surgeons": "Find the effect within surgeons",
}


class Size(Result):
    """The size of a study. `events` is None for an outcome that has none."""

    cases: int
    events: int | None
    surgeons: int


class PlannedStudy(Result):
    """What `surgest plan` answers."""

    format_version: int = 1
    # For each of `AIMS`, its size, or None where no size would do.
    needs: dict[str, Size | None]
    # The arguments, with their defaults filled in.
    assumptions: dict[str, str | int | float | list[float]]
    notes: list[str]

    def as_text(self) -> str:
        """Return a table of the needs, with no column of events where there are none, and then the notes."""
        sizes = {AIMS[aim]: dict(size or ()) for aim, size in self.needs.items()}
        columns = [column for column, count in next(iter(sizes.values())).items() if count is not None]
        rows = [["To", *map(str.capitalize, columns)]]
        rows += [[aim, *(f"{size[column]:,}" if size else "-" for column in columns)] for aim, size in sizes.items()]
        first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
        table = "\n".join("  ".join([aim.ljust(first), *map(str.rjust, cells, widths)]) for aim, *cells in rows)
        return "\n\n".join([table, *(textwrap.fill(note, 100) for note in self.notes)]) + "\n"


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

    def needs(self) -> dict[str, Size | None]:
        """Return the size for each of `AIMS`, or None where no size would do."""
        worth = self.clustering.cases_worth
        validation = self.endpoint.cases_to_validate(self.performance)
        return {
            "development": self._size(worth(self.endpoint.cases_to_develop(self.parameters, self.performance))),
            "validation": self._size(worth(max(validation))),
            "validation_of_discrimination": self._size(worth(validation.discrimination)),
            "effect": self._size(self.test.cases(self.effect, self.clustering)),
            "effect_within_surgeons": (
                self._size(self.test.cases_within_surgeons(self.effect, self.clustering))
                if self._varies_within_surgeons()
                else None
            ),
        }

    def notes(self) -> list[str]:
        """Return the assumptions and methods, as paragraphs for a protocol."""
        endpoint, clustering, test = self.endpoint, self.clustering, self.test
        effect = endpoint.effect_in_words(self.effect, digits=6)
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
            f"{endpoint.performance_in_words(self.performance)}. Its development aims at a shrinkage factor of "
            f"{criteria.SHRINKAGE:g} or more, an optimism of at most {criteria.OPTIMISM:g} in R², and "
            f"{endpoint.development_aim} (Riley et al., BMJ 2020).",
            f"Validation aims at 95 % intervals of width {criteria.PERFORMANCE_WIDTH:g} for the "
            f"{endpoint.performance_name} and {criteria.CALIBRATION_WIDTH:g} for the calibration slope "
            f"{endpoint.validation_aim}.",
            f"The effect is {effect} for one standard deviation of a feature whose "
            f"intraclass correlation is {clustering.feature_icc:g}. The test is two-sided, with {test.power * 100:g} % "
            f"power at a level of {test.level_in_words()}. With independent cases, {endpoint.formula} gives "
            f"{counted(test.textbook_cases(self.effect), 'case')}; the table also allows for surgeons and for the "
            f"effect's size.{within}",
        ]

    def _varies_within_surgeons(self) -> bool:
        return self.clustering.cases_per_surgeon >= 2 and self.clustering.feature_icc < 1

    def _size(self, cases: int) -> Size:
        return Size(cases=cases, events=self.endpoint.events(cases), surgeons=self.clustering.surgeons(cases))
