"""The gates that go by the audits. An audit that is missing, stale or too thin to say fails its gate."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from surgest.experiments.audit_stamp import current_audit
from surgest.outcomes.settings import Outcome
from surgest.storage.files import read_json
from surgest.training.search_space import Model
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import main_studies


class Gate(NamedTuple):
    name: str
    # None where it does not apply.
    passed: bool | None
    detail: str


class _Subject(NamedTuple):
    """A recogniser, or the model of one outcome."""

    kind: str
    name: str
    outcome: Outcome | None
    overall: float | None
    spread: float = 1.0

    @property
    def measure(self) -> str:
        return self.outcome.measure if self.outcome else "accuracy"

    def gate(self, name: str, passed: bool, detail: str) -> Gate:
        return Gate(name, passed, f"{self.name}: {detail}" if self.outcome else detail)


def audit_gates(workspace: Workspace, model: Model) -> Iterator[Gate]:
    settings, subjects = workspace.params.promote, _subjects(workspace, model)
    judges = {
        "worst site": ("sites", settings.worst_site, _worst_site),
        "fairness gap": ("fairness", settings.fairness_gap, _fairness_gap),
        "privacy": ("privacy", settings.privacy_verdicts, None),
    }
    for name, (audit, limits, judge) in judges.items():
        if limits is None or (judge and not subjects):
            yield Gate(name, None, "turned off in params.yaml" if limits is None else "this audit does not cover it")
        elif (figures := current_audit(workspace, audit)) is None:
            yield Gate(name, False, f"the audit is missing or stale; run `make audit-{audit}`")
        elif judge:
            yield from (subject.gate(name, *judge(subject, figures, limits)) for subject in subjects)
        else:
            own = model.replace("outcome_model", "outcome")
            verdict = figures["models"].get(own, {}).get("verdict")
            yield Gate(name, verdict in limits, verdict or f"not audited: {figures['not_audited'][own]}")


def _subjects(workspace: Workspace, model: Model) -> list[_Subject]:
    if model == "outcome_model":
        metrics = read_json(workspace.outcome_metrics)
        return [
            _Subject(
                "outcomes", data.name, data.outcome, metrics[data.name][source][data.outcome.measure], data.values.std()
            )
            for source, data, _ in main_studies(workspace)
        ]
    if model == "style":
        return []
    return [_Subject("recognisers", model, None, read_json(workspace.recognition_metrics)[model]["accuracy"])]


def _worst_site(subject: _Subject, audit: Mapping[str, Any], floors: Any) -> tuple[bool, str]:
    sites = audit.get(subject.kind, {}).get(subject.name)
    by_site = {site: own.get("pooled") for site, own in sites.items()} if sites else {}
    if subject.name in audit["of_one_site"][subject.kind]:
        by_site = {"its only site": subject.overall}
    if not (known := {site: figure for site, figure in by_site.items() if figure is not None}):
        return False, "no site has enough cases for a figure"
    worst, floor = min(known, key=known.__getitem__), getattr(floors, subject.measure)
    unjudged = f"; {len(by_site) - len(known)} site(s) have too few cases to say" if len(known) < len(by_site) else ""
    return known[
        worst
    ] >= floor, f"{subject.measure} {known[worst]:.3g} at {worst}, and the floor is {floor:g}{unjudged}"


def _fairness_gap(subject: _Subject, audit: Mapping[str, Any], limits: Any) -> tuple[bool, str]:
    measures, limit = ["accuracy"], limits.accuracy
    if subject.outcome:
        rates = (["true_positive_rate", "false_positive_rate"], limits.rate)
        measures, limit = rates if subject.outcome.binary else (["mae", "mean_error"], limits.error * subject.spread)
    if not audit["named_attributes"]:
        return False, "params.yaml names no `attributes`; name some, or set promote.fairness_gap to null"
    gaps: dict[tuple[str, str], float] = {}
    small_groups = 0
    for attribute in audit["named_attributes"]:
        own = audit["attributes"].get(attribute, {}).get(subject.kind, {}).get(subject.name, {})
        for name in measures:
            if (gap := own.get("measures", {}).get(name, {}).get("gap")) is None:
                return False, f"the groups of {attribute} are too small to compare in {name}"
            gaps[name, attribute] = gap
        small_groups += own["small_groups"]
    name, attribute = widest = max(gaps, key=gaps.__getitem__)
    detail = f"{name} differs by {gaps[widest]:.3g} with {attribute}, and the limit is {limit:.3g}"
    return gaps[widest] <= limit, detail + (
        f"; {small_groups} further group(s) are too small to say" if small_groups else ""
    )
