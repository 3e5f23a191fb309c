"""Whether a finished study was large enough.

Both verdicts rest on a conventional performance or effect. Power that is computed from the observed one only restates
the p-value (Hoenig and Heisey, Am Stat 2001).
"""

from typing import Any

from surgest.core.wording import counted
from surgest.outcomes.sample_size.clustering import (
    FEWEST_SURGEONS,
    USUAL_FEATURE_ICC,
    Clustering,
    intraclass_correlation,
)
from surgest.outcomes.sample_size.endpoints import Endpoint
from surgest.outcomes.sample_size.power import EffectTest
from surgest.outcomes.sample_size.wording import effect_in_words, performance_in_words

__all__ = ["adequacy", "effect_adequacy", "intraclass_correlation"]


def adequacy(
    endpoint: Endpoint,
    *,
    cases: int,
    surgeons: int,
    icc: float,
    parameters: int,
    caseload_cv: float = 0.0,
    unit: str = "case",
) -> dict[str, Any]:
    """Whether there were enough cases and surgeons to develop a prediction model (Riley et al., BMJ 2020).

    What is needed assumes further surgeons with as many cases each. `surgeons` equals `cases` if none is named.
    """
    cases, surgeons, parameters = int(cases), int(surgeons), max(1, int(parameters))
    clustering = Clustering(cases / surgeons, float(icc), caseload_cv=float(caseload_cv))
    needed = clustering.cases_worth(endpoint.cases_to_develop(parameters, endpoint.usual_performance))
    needs = _needs(endpoint, needed, clustering)
    enough = cases >= needed and surgeons >= FEWEST_SURGEONS
    text = (
        f"This study {_verdict(cases, needed, surgeons)} to develop a prediction model with "
        f"{counted(parameters, 'parameter')}: it has {_size(endpoint, cases, surgeons, clustering, unit)}, and needs "
        f"{_size(endpoint, needed, needs['surgeons_needed'], clustering, unit)}. That is by Riley's criteria, for "
        f"{performance_in_words(endpoint, endpoint.usual_performance)} and {_likeness(clustering)}."
    )
    return {"enough": enough, **needs, "parameters": parameters, "icc": float(icc), "text": text}


def effect_adequacy(
    endpoint: Endpoint,
    *,
    cases: int,
    surgeons: int,
    icc: float,
    tests: int,
    caseload_cv: float = 0.0,
    feature_icc: float = USUAL_FEATURE_ICC,
    unit: str = "case",
) -> dict[str, Any]:
    """The smallest effect of one standard deviation of a feature that has 80 % power at 0.05 / `tests`.

    It is the effect over all surgeons. `detectable` is None if no plausible effect has that power.
    """
    cases, surgeons = int(cases), int(surgeons)
    clustering = Clustering(cases / surgeons, float(icc), float(feature_icc), float(caseload_cv))
    test = EffectTest(endpoint, tests=max(1, int(tests)))
    detectable = test.detectable(cases, clustering) if surgeons > 1 else None
    needed = test.cases(endpoint.moderate_effect, clustering)
    needs = _needs(endpoint, needed, clustering)
    enough = cases >= needed and surgeons >= FEWEST_SURGEONS
    found = "no plausible effect" if detectable is None else effect_in_words(endpoint, detectable)
    likeness = _likeness(clustering)
    if surgeons < cases:
        likeness += f" ({round(clustering.feature_icc, 2):g} for the feature)"
    text = (
        f"This study {_verdict(cases, needed, surgeons)} to find a moderate effect of one standard "
        f"deviation of a feature, which is {effect_in_words(endpoint, endpoint.moderate_effect)} and needs "
        f"{_size(endpoint, needed, needs['surgeons_needed'], clustering, unit)}. Its "
        f"{_size(endpoint, cases, surgeons, clustering, unit)} can find {found} with {test.power * 100:g} % power at a "
        f"level of {test.level_in_words()}, given {likeness}."
    )
    return {"enough": enough, "detectable": detectable, "moderate": endpoint.moderate_effect, **needs, "text": text}


def _verdict(cases: int, needed: int, surgeons: int) -> str:
    if cases < needed:
        return "is too small"
    return "is large enough" if surgeons >= FEWEST_SURGEONS else "has enough cases, but too few surgeons,"


def _needs(endpoint: Endpoint, cases: int, clustering: Clustering) -> dict[str, Any]:
    return {
        "cases_needed": cases,
        "events_needed": endpoint.events(cases),
        "surgeons_needed": clustering.surgeons(cases),
    }


def _size(endpoint: Endpoint, cases: int, surgeons: int, clustering: Clustering, unit: str) -> str:
    events = endpoint.events(cases)
    size = counted(cases, unit) + ("" if events is None else f" ({counted(events, 'event')})")
    return size if clustering.cases_per_surgeon == 1 else f"{size} by {counted(surgeons, 'surgeon')}"


def _likeness(clustering: Clustering) -> str:
    if clustering.cases_per_surgeon == 1:
        return "independent cases"
    return f"an intraclass correlation of {clustering.icc:.2f} among a surgeon's outcomes"
