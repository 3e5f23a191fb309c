"""The size of a study, before any data exist."""

from collections.abc import Sequence
from inspect import signature
from numbers import Real
from typing import Any

from surgest.core.errors import InputError
from surgest.outcomes.kinds.registry import KINDS
from surgest.outcomes.sample_size.plan import Plan, PlannedStudy
from surgest.outcomes.sample_size.power import Clustering, EffectTest

# The lowest and highest values. Beyond them a number is impossible or a slip, or the formulas do not hold.
RANGES = {
    "event_share": (0.0001, 1),
    "auc": (0.51, 0.95),
    "c_index": (0.51, 0.95),
    "r_squared": (0.001, 0.95),
    "ratio": (0.05, 20),
    "difference": (-0.95, 0.95),
    "parameters": (1, 100_000),
    "cases_per_surgeon": (1, 100_000),
    "icc": (0, 1),
    "feature_icc": (0, 1),
    "power": (0.5, 0.9999),
    "alpha": (1e-9, 0.2),
    "primary_features": (1, 100_000),
}
WHOLE_NUMBERS = ("parameters", "cases_per_surgeon", "primary_features")


def plan_study(
    kind: str = "binary",
    *,
    event_share: float | None = None,
    level_shares: Sequence[float] | None = None,
    auc: float | None = None,
    c_index: float | None = None,
    r_squared: float | None = None,
    parameters: int = 10,
    ratio: float | None = None,
    difference: float | None = None,
    cases_per_surgeon: int = 20,
    icc: float = 0.05,
    feature_icc: float = 0.5,
    power: float = 0.8,
    alpha: float = 0.05,
    primary_features: int = 1,
) -> dict[str, Any]:
    """Return how many cases, events and surgeons it takes to develop a model, to validate one, and to find an effect.

    A binary outcome takes `event_share` (default 0.3), `auc` (0.7) and an odds `ratio` (1.5); a time to an event takes
    `event_share`, `c_index` (0.7) and a hazard `ratio`; an ordinal outcome takes `level_shares` (four equal ones),
    `c_index` and an odds `ratio`; and a continuous one takes `r_squared` (0.15) and a `difference` in its standard
    deviations (0.3). The effect is for one standard deviation of a feature. `icc` and `feature_icc` are the shares of
    the outcome's and the feature's variance that lie between surgeons.

    The result is plain JSON: `needs` has each aim's `cases`, `events` and `surgeons`, `assumptions` has the arguments
    with their defaults filled in, and `notes` says the same in words.
    """
    given = _arguments_of_kind(
        kind,
        event_share=event_share,
        level_shares=level_shares,
        auc=auc,
        c_index=c_index,
        r_squared=r_squared,
        ratio=ratio,
        difference=difference,
    )
    common = _checked(
        parameters=parameters,
        cases_per_surgeon=cases_per_surgeon,
        icc=icc,
        feature_icc=feature_icc,
        power=power,
        alpha=alpha,
        primary_features=primary_features,
    )
    endpoint_type = KINDS[kind].endpoint_type
    endpoint = endpoint_type(**{name: given[name] for name in signature(endpoint_type).parameters if name in given})
    performance = given.get(endpoint.performance_argument, endpoint.usual_performance)
    if endpoint.slope(effect := given.get(endpoint.effect_argument, endpoint.moderate_effect)) == 0:
        flag = _flag(endpoint.effect_argument)
        raise InputError(f"{flag} {effect:g} is no effect; give the smallest one that is worth finding")
    plan = Plan(
        EffectTest(endpoint, common["power"], common["alpha"], common["primary_features"]),
        Clustering(common["cases_per_surgeon"], common["icc"], common["feature_icc"]),
        common["parameters"],
        performance,
        effect,
    )
    of_kind = vars(endpoint) | {endpoint.performance_argument: performance, endpoint.effect_argument: effect}
    return PlannedStudy(
        needs=plan.needs(), assumptions={"kind": kind, **of_kind, **common}, notes=plan.notes()
    ).model_dump()


def _arguments_of_kind(kind: str, **arguments: Any) -> dict[str, Any]:
    """Return the arguments that were given, checked. Another kind's argument is refused, not ignored."""
    if kind not in KINDS:
        raise InputError(f"the kind of outcome must be one of {', '.join(KINDS)} (got {kind!r})")
    endpoint = KINDS[kind].endpoint_type
    takes = [*signature(endpoint).parameters, endpoint.performance_argument, endpoint.effect_argument]
    given = {name: value for name, value in arguments.items() if value is not None}
    if foreign := [name for name in given if name not in takes]:
        raise InputError(
            f"{_flag(foreign[0])} does not belong to --kind {kind}, which takes {', '.join(map(_flag, takes))}"
        )
    lists = {name: tuple(map(float, value)) for name, value in given.items() if name not in RANGES}
    return lists | _checked(**{name: value for name, value in given.items() if name in RANGES})


def _checked(**numbers: Any) -> dict[str, Any]:
    for name, value in numbers.items():
        lowest, highest = RANGES[name]
        is_number = isinstance(value, Real) and lowest <= float(value) <= highest
        if not is_number or (name in WHOLE_NUMBERS and value % 1):
            number = "a whole number" if name in WHOLE_NUMBERS else "a number"
            raise InputError(f"{_flag(name)} must be {number} from {lowest:g} to {highest:g} (got {value})")
    return {name: int(value) if name in WHOLE_NUMBERS else float(value) for name, value in numbers.items()}


def _flag(argument: str) -> str:
    return "--" + argument.replace("_", "-")
