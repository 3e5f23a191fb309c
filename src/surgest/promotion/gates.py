"""The gates that go by a model's own cross-validation and by its audits. A missing or stale audit fails its gate."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar, get_args

from surgest.analyses.audit import Audit
from surgest.analyses.base import R
from surgest.analyses.fairness.analysis import ANALYSIS as FAIRNESS
from surgest.analyses.fairness.result import FairnessAudit, GroupComparison
from surgest.analyses.sites.analysis import ANALYSIS as SITES
from surgest.analyses.sites.result import SiteAudit, SiteComparison
from surgest.experiments.kinds.base import ModelKind, Subject
from surgest.promotion import judges
from surgest.promotion.verdicts import FAIL, TOO_FEW, Measurement, Verdict, at_least
from surgest.workspace.gate_settings import Floors, Gaps, IntervalGate, PromoteSettings

SKIPPED, TURNED_OFF = "skipped", "turned off in params.yaml"
# `privacy` is the gate of `export`. Promotion takes the same waivers, and says that this one refused nothing.
WAIVABLE = (*get_args(IntervalGate), "privacy")
Limits = TypeVar("Limits", Floors, Gaps)


class Gate(NamedTuple):
    """One gate's result for one model, as the table of a promotion shows it."""

    name: str
    result: str
    detail: str

    @classmethod
    def of(cls, name: str, verdict: Verdict, outcome: str | None) -> Self:
        return cls(name, verdict.result, f"{outcome}: {verdict.detail}" if outcome else verdict.detail)

    def refuses(self, settings: PromoteSettings) -> bool:
        return self.result == FAIL or (self.result == TOO_FEW and self.name in settings.must_pass)


def study_gates(kind: ModelKind[Any]) -> Iterator[Gate]:
    """Yield the gates that go by the model's own cross-validation."""
    settings = kind.workspace.params.promote
    if settings.better_than_chance is None:
        yield Gate("better than chance", SKIPPED, TURNED_OFF)
    else:
        for outcome, measure, estimate, chance, cases in kind.leads_over_chance():
            margin = getattr(settings.better_than_chance, measure)
            verdict = judges.better_than_chance(Measurement(estimate, cases), measure, chance, margin)
            yield Gate.of("better than chance", verdict, outcome)
    for subject in kind.audit_subjects():
        if not (subject.outcome and subject.study):
            continue
        if settings.better_than_length is None:
            yield Gate("better than length", SKIPPED, TURNED_OFF)
        elif gains := subject.study.gain_over_length:
            gain = Measurement(gains[subject.outcome.headline], subject.cases)
            verdict = judges.better_than_length(gain, subject.measure, settings.better_than_length)
            yield Gate.of("better than length", verdict, subject.name)
        else:
            yield Gate("better than length", SKIPPED, f"{subject.name}: its study has no model of length alone")
        if settings.calibration is None:
            yield Gate("calibration", SKIPPED, TURNED_OFF)
        else:
            for verdict in judges.calibration(
                subject.study, subject.cases, subject.outcome, subject.spread, settings.calibration
            ):
                yield Gate.of("calibration", verdict, subject.name)


def audit_gates(kind: ModelKind[Any]) -> Iterator[Gate]:
    """Yield the gates that go by the audits of sites and of fairness."""
    params, name = kind.workspace.params, "fairness gap"
    yield from _audit_gate("worst site", kind, SITES, params.promote.worst_site, _worst_site)
    if params.promote.fairness_gap and kind.audit_subjects() and not params.attributes:
        yield Gate(name, FAIL if name in params.promote.must_pass else SKIPPED, "params.yaml names no `attributes`")
    else:
        yield from _audit_gate(name, kind, FAIRNESS, params.promote.fairness_gap, _fairness_gap)


def _audit_gate(
    name: str,
    kind: ModelKind[Any],
    audit: Audit[R],
    limits: Limits | None,
    judge: Callable[[Subject, R, Limits], Verdict],
) -> Iterator[Gate]:
    if limits is None or not (subjects := kind.audit_subjects()):
        yield Gate(name, SKIPPED, TURNED_OFF if limits is None else "this audit does not cover it")
    elif (result := audit.current(kind.workspace)) is None:
        yield Gate(name, FAIL, f"the audit is missing or stale; run `{audit.command}`")
    else:
        for subject in subjects:
            yield Gate.of(name, judge(subject, result, limits), subject.name if subject.outcome else None)


def _worst_site(subject: Subject, audit: SiteAudit, floors: Floors) -> Verdict:
    floor = getattr(floors, subject.measure)
    if subject.name in (audit.of_one_site.outcomes if subject.outcome else audit.of_one_site.recognisers):
        overall = Measurement(subject.estimate, subject.cases)
        return at_least(overall, floor, f"{subject.measure} {overall} at its only site, and the floor is {floor:g}")
    if isinstance(audit, SiteComparison) and (
        sites := (audit.outcomes if subject.outcome else audit.recognisers).get(subject.name)
    ):
        return judges.worst_site(sites, subject.measure, floor)
    return Verdict(TOO_FEW, "no site can be left out; that takes 3 cases there, and other surgeons' elsewhere")


def _fairness_gap(subject: Subject, audit: FairnessAudit, limits: Gaps) -> Verdict:
    attributes: dict[str, GroupComparison | None] = dict.fromkeys(audit.named_attributes)
    model = subject.name, not subject.outcome
    attributes |= {row.attribute: row.figures for row in audit.compared() if (row.model, row.is_recogniser) == model}
    if not (outcome := subject.outcome):
        return judges.fairness_gap(attributes, ["accuracy"], limits.accuracy)
    limit = outcome.scoring.gap_limit(limits.rate, limits.error, subject.spread)
    return judges.fairness_gap(attributes, [measure.name for measure in outcome.scoring.gated], limit)
