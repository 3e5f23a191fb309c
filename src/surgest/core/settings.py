"""The base class of typed settings."""

import reprlib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from surgest.core.errors import Fault, raise_faults
from surgest.core.names import suggest


class Settings(BaseModel):
    """Frozen settings that reject unknown keys.

    The comment above a key of params.yaml is its entry in the manual. A dump holds every key that bears on a trained
    model, since a profile would fill a missing one with another value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_misspelt_keys(cls, given: Any) -> Any:
        known = cls.known_keys()
        for key in given if isinstance(given, dict) and cls.model_config["extra"] != "ignore" else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), known)}")
        return given

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def parse(cls, given: Any, source: Path | str) -> Self:
        """Return `given` as these settings, or raise an InputError that names the file, the key and the value."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise_faults(Fault(str(source), None, _describe(detail)) for detail in error.errors())
            raise


def _describe(detail: Any) -> str:
    key = ".".join(map(str, detail["loc"]))
    cause = detail["msg"].removeprefix("Value error, ")
    if detail["type"] not in ("value_error", "missing"):
        cause += f" (got {reprlib.repr(detail['input'])})"
    return f"{key}: {cause}" if key else cause
