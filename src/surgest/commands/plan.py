"""The size of a study, before any data exist."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

from surgest.core.errors import InputError
from surgest.outcomes.sample_size.clustering import Clustering
from surgest.outcomes.sample_size.endpoints import (
    BinaryEndpoint,
    ContinuousEndpoint,
    Endpoint,
    OrdinalEndpoint,
    TimeToEventEndpoint,
)
from surgest.outcomes.sample_size.plan import Plan
from surgest.outcomes.sample_size.power import EffectTest

FORMAT_VERSION = 1
# Each kind's own arguments: its shares if it has any, then its performance, then its effect.
ARGUMENTS = {
    "binary": ("event_share", "auc", "ratio"),
    "continuous": ("r_squared", "difference"),
    "ordinal": ("level_shares", "c_index", "ratio"),
    "time_to_event": ("event_share", "c_index", "ratio"),
}
USUAL_SHARES: dict[str, Any] = {"event_share": 0.3, "level_shares": (0.25, 0.25, 0.25, 0.25)}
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
    kind: Literal["binary", "continuous", "ordinal", "time_to_event"] = "binary",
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
    """How many cases, events and surgeons it takes to develop a model, to validate one, and to find one effect.

    A binary outcome takes `event_share` (default 0.3), `auc` (0.7) and an odds `ratio` (1.5); a time to an event takes
    `event_share`, `c_index` (0.7) and a hazard `ratio`; an ordinal outcome takes `level_shares` (four equal ones),
    `c_index` and an odds `ratio`; and a continuous one takes `r_squared` (0.15) and a `difference` in its standard
    deviations (0.3). The effect is for one standard deviation of a feature. `icc` and `feature_icc` are the shares of
    the outcome's and the feature's variance that lie between surgeons.

    Returns plain JSON values: `needs` has each aim's `cases`, `events` and `surgeons`, `assumptions` has the arguments
    with their defaults filled in, and `notes` says the same in words.
    """
    own = _own_arguments(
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
    *_, performance, effect = ARGUMENTS[kind]
    endpoint = _endpoint(kind, own)
    own = {**own, performance: own.get(performance, endpoint.usual_performance)}
    if endpoint.slope(own.setdefault(effect, endpoint.moderate_effect)) == 0:
        raise InputError(f"{_flag(effect)} {own[effect]:g} is no effect; give the smallest one that is worth finding")
    plan = Plan(
        EffectTest(endpoint, common["power"], common["alpha"], common["primary_features"]),
        Clustering(common["cases_per_surgeon"], common["icc"], common["feature_icc"]),
        common["parameters"],
        own[performance],
        own[effect],
    )
    assumptions = {"kind": kind, **own, **common}
    return {"format_version": FORMAT_VERSION, "needs": plan.needs(), "assumptions": assumptions, "notes": plan.notes()}


def _own_arguments(kind: str, **arguments: Any) -> dict[str, Any]:
    """Those that were given, and the usual shares. Another kind's argument is refused, not ignored."""
    if kind not in ARGUMENTS:
        raise InputError(f"the kind of outcome must be one of {', '.join(ARGUMENTS)} (got {kind!r})")
    given = {name: value for name, value in arguments.items() if value is not None}
    if foreign := [name for name in given if name not in ARGUMENTS[kind]]:
        takes = ", ".join(map(_flag, ARGUMENTS[kind]))
        raise InputError(f"{_flag(foreign[0])} does not belong to --kind {kind}, which takes {takes}")
    given = {name: shares for name, shares in USUAL_SHARES.items() if name in ARGUMENTS[kind]} | given
    levels = {"level_shares": [float(share) for share in given.pop("level_shares")]} if kind == "ordinal" else {}
    return levels | _checked(**given)


def _checked(**numbers: Any) -> dict[str, Any]:
    for name, value in numbers.items():
        lowest, highest = RANGES[name]
        is_number = isinstance(value, Real) and lowest <= float(value) <= highest
        if not is_number or (name in WHOLE_NUMBERS and value % 1):
            number = "a whole number" if name in WHOLE_NUMBERS else "a number"
            raise InputError(f"{_flag(name)} must be {number} from {lowest:g} to {highest:g} (got {value})")
    return {name: int(value) if name in WHOLE_NUMBERS else float(value) for name, value in numbers.items()}


def _endpoint(kind: str, own: dict[str, Any]) -> Endpoint:
    if kind == "continuous":
        return ContinuousEndpoint()
    if kind == "ordinal":
        return OrdinalEndpoint(tuple(own["level_shares"]))
    return (BinaryEndpoint if kind == "binary" else TimeToEventEndpoint)(own["event_share"])


def _flag(argument: str) -> str:
    return "--" + argument.replace("_", "-")
