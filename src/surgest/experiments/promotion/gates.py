"""The gates that go by the audits. An audit that is missing, stale or too thin to say fails its gate."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from surgest.experiments.audit_stamp import current_audit
from surgest.experiments.kinds.base import ModelKind, Subject


class Gate(NamedTuple):
    name: str
    # None where it does not apply.
    passed: bool | None
    detail: str


def audit_gates(kind: ModelKind[Any]) -> Iterator[Gate]:
    settings, subjects = kind.workspace.params.promote, kind.audit_subjects()
    judges = {
        "worst site": ("sites", settings.worst_site, _worst_site),
        "fairness gap": ("fairness", settings.fairness_gap, _fairness_gap),
        "privacy": ("privacy", settings.privacy_verdicts, None),
    }
    for name, (audit, limits, judge) in judges.items():
        if limits is None or (judge and not subjects):
            yield Gate(name, None, "turned off in params.yaml" if limits is None else "this audit does not cover it")
        elif (figures := current_audit(kind.workspace, audit)) is None:
            yield Gate(name, False, f"the audit is missing or stale; run `make audit-{audit}`")
        elif judge:
            for subject in subjects:
                passed, detail = judge(subject, figures, limits)
                yield Gate(name, passed, f"{subject.name}: {detail}" if subject.outcome else detail)
        else:
            own = kind.audited_as
            verdict = figures["models"].get(own, {}).get("verdict")
            yield Gate(name, verdict in limits, verdict or f"not audited: {figures['not_audited'][own]}")


def _worst_site(subject: Subject, audit: Mapping[str, Any], floors: Any) -> tuple[bool, str]:
    sites = audit.get(subject.section, {}).get(subject.name)
    by_site = {site: own.get("pooled") for site, own in sites.items()} if sites else {}
    if subject.name in audit["of_one_site"][subject.section]:
        by_site = {"its only site": subject.overall}
    if not (known := {site: figure for site, figure in by_site.items() if figure is not None}):
        return False, "no site has enough cases for a figure"
    worst, floor = min(known, key=known.__getitem__), getattr(floors, subject.measure)
    unjudged = f"; {len(by_site) - len(known)} site(s) have too few cases to say" if len(known) < len(by_site) else ""
    return known[
        worst
    ] >= floor, f"{subject.measure} {known[worst]:.3g} at {worst}, and the floor is {floor:g}{unjudged}"


def _fairness_gap(subject: Subject, audit: Mapping[str, Any], limits: Any) -> tuple[bool, str]:
    measures, limit = ["accuracy"], limits.accuracy
    if subject.outcome:
        measures = list(subject.outcome.gated_measures)
        limit = subject.outcome.gap_limit(limits.rate, limits.error, subject.spread)
    if not audit["named_attributes"]:
        return False, "params.yaml names no `attributes`; name some, or set promote.fairness_gap to null"
    gaps: dict[tuple[str, str], float] = {}
    small_groups = 0
    for attribute in audit["named_attributes"]:
        own = audit["attributes"].get(attribute, {}).get(subject.section, {}).get(subject.name, {})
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
