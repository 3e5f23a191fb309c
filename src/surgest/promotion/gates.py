"""The gates that go by a model's own cross-validation and by its audits. A missing or stale audit fails its gate."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, get_args

from surgest.experiments.audit_stamp import current_audit
from surgest.experiments.kinds.base import ModelKind, Subject
from surgest.promotion import judges
from surgest.promotion.verdicts import FAIL, TOO_FEW, Estimate, Verdict, at_least
from surgest.workspace.gate_settings import IntervalGate, PromoteSettings

SKIPPED, TURNED_OFF = "skipped", "turned off in params.yaml"
# `privacy` is the gate of `export`. Promotion takes the same waivers, and says that this one refused nothing.
WAIVABLE = (*get_args(IntervalGate), "privacy")


class Gate(NamedTuple):
    name: str
    result: str
    detail: str

    @classmethod
    def of(cls, name: str, verdict: Verdict, outcome: str | None) -> Self:
        return cls(name, verdict.result, f"{outcome}: {verdict.detail}" if outcome else verdict.detail)

    def refuses(self, settings: PromoteSettings) -> bool:
        return self.result == FAIL or (self.result == TOO_FEW and self.name in settings.must_pass)


def study_gates(kind: ModelKind[Any]) -> Iterator[Gate]:
    settings = kind.workspace.params.promote
    if settings.better_than_chance is None:
        yield Gate("better than chance", SKIPPED, TURNED_OFF)
    else:
        for outcome, measure, figures, chance, cases in kind.leads_over_chance():
            found, margin = Estimate.of(figures, measure, cases), getattr(settings.better_than_chance, measure)
            yield Gate.of("better than chance", judges.better_than_chance(found, measure, chance, margin), outcome)
    for subject in kind.audit_subjects():
        if not subject.outcome:
            continue
        if settings.better_than_length is None:
            yield Gate("better than length", SKIPPED, TURNED_OFF)
        else:
            verdict = judges.better_than_length(subject.figures, subject.outcome, settings.better_than_length)
            yield Gate.of("better than length", verdict, subject.name)
        if settings.calibration is None:
            yield Gate("calibration", SKIPPED, TURNED_OFF)
        else:
            for verdict in judges.calibration(subject.figures, subject.outcome, subject.spread, settings.calibration):
                yield Gate.of("calibration", verdict, subject.name)


def audit_gates(kind: ModelKind[Any]) -> Iterator[Gate]:
    settings, subjects = kind.workspace.params.promote, kind.audit_subjects()
    for name, audit, limits, judge in (
        ("worst site", "sites", settings.worst_site, _worst_site),
        ("fairness gap", "fairness", settings.fairness_gap, _fairness_gap),
    ):
        if limits is None or not subjects:
            yield Gate(name, SKIPPED, TURNED_OFF if limits is None else "this audit does not cover it")
        elif audit == "fairness" and not kind.workspace.params.attributes:
            yield Gate(name, FAIL if name in settings.must_pass else SKIPPED, "params.yaml names no `attributes`")
        elif (figures := current_audit(kind.workspace, audit)) is None:
            yield Gate(name, FAIL, f"the audit is missing or stale; run `make audit-{audit}`")
        else:
            for subject in subjects:
                yield Gate.of(name, judge(subject, figures, limits), subject.name if subject.outcome else None)


def _worst_site(subject: Subject, audit: Mapping[str, Any], floors: Any) -> Verdict:
    floor = getattr(floors, subject.measure)
    if subject.name in audit["of_one_site"][subject.section]:
        found = Estimate.of(subject.figures, subject.measure, subject.figures["cases"])
        return at_least(found, floor, f"{subject.measure} {found} at its only site, and the floor is {floor:g}")
    if sites := audit.get(subject.section, {}).get(subject.name):
        return judges.worst_site(sites, subject.measure, floor)
    return Verdict(TOO_FEW, "no site can be left out; that takes 3 cases there, and other surgeons' elsewhere")


def _fairness_gap(subject: Subject, audit: Mapping[str, Any], limits: Any) -> Verdict:
    attributes = {
        name: audit["attributes"].get(name, {}).get(subject.section, {}).get(subject.name, {})
        for name in audit["named_attributes"]
    }
    if not (outcome := subject.outcome):
        return judges.fairness_gap(attributes, ["accuracy"], limits.accuracy)
    limit = outcome.scoring.gap_limit(limits.rate, limits.error, subject.spread)
    return judges.fairness_gap(attributes, [measure.name for measure in outcome.scoring.gated], limit)
