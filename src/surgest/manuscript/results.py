"""reports/metrics, as the manuscript reads it. Nothing that writes the pack sees anything else of a workspace."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome
from surgest.outcomes.studies.results import AssociationResult, PredictionResult
from surgest.rendering.answer import Metrics
from surgest.storage.files import read_json

STUDY = "study"
# The audits that a manuscript reports, if they have run.
AUDITS = ("sites", "fairness", "privacy")


class Study(NamedTuple):
    """Of one outcome. `model` and `associations` are empty where they were skipped."""

    name: str
    kind: OutcomeKind
    facts: Metrics
    model: Metrics
    associations: Metrics
    why_skipped: str

    @property
    def outcome(self) -> Outcome:
        return Outcome.parse(self.facts["settings"], STUDY)

    @property
    def prediction_result(self) -> PredictionResult:
        return PredictionResult.model_validate(self.model)

    @property
    def association_result(self) -> AssociationResult:
        return AssociationResult.model_validate(self.associations)


class Results:
    def __init__(self, folder: Path) -> None:
        def read(name: str) -> Any:
            metrics = read_json(path) if (path := folder / f"{name}.json").is_file() else {}
            return {} if isinstance(metrics.get("skipped"), str) else metrics

        self.study = read(STUDY)
        self.design, self.cohort, self.limits = (
            self.study["design"],
            self.study["cohort"],
            self.study["design"]["limits"],
        )
        self.recognition, self.raters, self.phases = read("recognition"), read("raters"), read("phases")
        self.concordance = read("concordance")
        self.sites, self.fairness, self.privacy = map(read, AUDITS)
        self.unaudited: Collection[str] = [name for name in AUDITS if not (folder / f"{name}.json").is_file()]
        models, associations = read("outcomes"), read("associations")
        self.studies = [
            _study(name, facts, models[name][facts["timelines"]], associations[name][facts["timelines"]])
            for name, facts in self.study["outcomes"].items()
        ]
        self.modelled = [each for each in self.studies if each.model]
        self.measures = {each.name: each.kind.headline.name for each in self.studies}
        self.simulated = self.study["simulated"] or any(each["simulated"] for each in self.study["validations"])

    @property
    def recogniser(self) -> Metrics:
        """The figures of the recogniser that made the timelines, if any did."""
        return self.recognition[self.design["recogniser"]["name"]] if self.design["recogniser"] else {}

    @property
    def may_show_recognition(self) -> bool:
        return bool(self.recogniser) and self.recogniser["cases"] >= self.limits["min_cell"]

    def site(self, name: str) -> str:
        return self.study["site_labels"].get(name, name)

    def may_show(self, attribute: str) -> bool:
        return attribute not in self.study["columns_naming_people"]


def _study(name: str, facts: Metrics, model: Metrics, associations: Metrics) -> Study:
    kind, why_skipped = kind_of(Outcome.parse(facts["settings"], STUDY)), model.get("skipped", "")
    model, associations = ({} if "skipped" in each else each for each in (model, associations))
    return Study(name, kind, facts, model, associations, why_skipped)
