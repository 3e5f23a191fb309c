"""The base of every typed result, and its layout as JSON in reports/metrics."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)

from surgest.stats.estimate import Estimate

# JSON has no NaN, so an undefined figure is null there. In a result it is always NaN.
Number = Annotated[float, BeforeValidator(lambda given: math.nan if given is None else given)]


@dataclass(frozen=True)
class StoredAs:
    """Marks a field of type `Estimate` that is stored under three keys of its own, as in a row of a table."""

    value: str = "estimate"
    low: str = "low"
    high: str = "high"


@dataclass(frozen=True)
class Inline:
    """Marks a field whose keys are stored among the result's own. `keys` returns all that it can have."""

    keys: Callable[[], Iterable[str]]


Mark = TypeVar("Mark", StoredAs, Inline)


class Result(BaseModel):
    """A frozen result, whose dump is what reports/metrics holds and can be read back.

    The dump has the value of a field of type `Estimate` under the field's name, and its bounds under `interval`.
    Estimates whose names are known only at run time go in a field `estimates: dict[str, Estimate]`, and are dumped in
    the same way. A field that defaults to None is left out while it is None.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)

    def changed(self, **fields: Any) -> Self:
        """Return a copy with new values for these fields. Unlike `model_copy`, it checks their names and types."""
        return type(self).model_validate(dict(self) | fields)

    @model_validator(mode="before")
    @classmethod
    def _gather_estimates(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = dict(given)
        for name, bounds in fields.pop("interval", {}).items():
            estimate = _estimate(fields.pop(name), bounds["low"], bounds["high"])
            if name in cls.model_fields:
                fields[name] = estimate
            else:
                fields["estimates"] = fields.get("estimates", {}) | {name: estimate}
        for name, keys in cls._marked(StoredAs).items():
            if keys.low in fields:
                fields[name] = _estimate(fields.pop(keys.value), fields.pop(keys.low), fields.pop(keys.high))
        for name, inline in cls._marked(Inline).items():
            if name not in fields:
                fields[name] = {key: fields.pop(key) for key in inline.keys() if key in fields}  # noqa: SIM118
        return fields

    @model_serializer(mode="wrap")
    def _spread_estimates(self, dump_fields: SerializerFunctionWrapHandler) -> dict[str, Any]:
        plain, declared, stored_as = dump_fields(self), type(self).model_fields, self._marked(StoredAs)
        dump: dict[str, Any] = {}
        for name, value in self:
            key = declared[name].serialization_alias or name
            if key not in plain or (value is None and declared[name].default is None):
                continue
            if name in stored_as and value is not None:
                keys = stored_as[name]
                dump |= {keys.value: value.value, keys.low: value.low, keys.high: value.high}
            elif name in self._marked(Inline):
                dump |= plain[key]
            elif name == "estimates" or isinstance(value, Estimate):
                for measure, estimate in (value if name == "estimates" else {key: value}).items():
                    dump[measure] = estimate.value
                    dump.setdefault("interval", {})[measure] = {"low": estimate.low, "high": estimate.high}
            else:
                dump[key] = plain[key]
        return dump

    @classmethod
    def _marked(cls, kind: type[Mark]) -> dict[str, Mark]:
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        return {name: mark for name, mark in marks if isinstance(mark, kind)}


class Estimates(Result):
    """Estimates whose names are known only at run time, such as the measures of one kind of outcome."""

    estimates: dict[str, Estimate] = {}


class Skipped(Result):
    """Stands in for a result that could not be computed."""

    # A clause that can follow "because", such as "the cohort has one site".
    reason: str = Field(validation_alias="skipped", serialization_alias="skipped")


def _estimate(*figures: float | None) -> Estimate:
    return Estimate(*(math.nan if each is None else each for each in figures))


class Absent(Skipped):
    """Stands in for a result of which the cohort has no part, such as phases. It is stored as an empty object."""

    reason: str = Field("", exclude=True)


def dumped(result: object) -> Any:
    """Return a result, or a mapping of them, as reports/metrics holds it."""
    return TypeAdapter(Any).dump_python(result)


AnyResult = TypeVar("AnyResult", bound=Result)


def with_leaves(result: AnyResult, change: Callable[[Any], Any]) -> AnyResult:
    """Return a result in which `change` has replaced every number and text, at any depth."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(part) for key, part in value.items()}
        return list(map(changed, value)) if isinstance(value, list | tuple) else change(value)

    return result.model_validate(changed(result.model_dump()))
