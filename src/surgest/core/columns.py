"""What a user says of a table's columns, and drafts of that for messages."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, model_validator

from surgest.core.names import folded
from surgest.core.settings import Settings

# Cells of a table, of which a single one needs no brackets.
Codes = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given)]


class Column(Settings):
    """The description of one column. A word alone, as in `prob: score`, is its role."""

    # The key that a word alone gives.
    shorthand: ClassVar[str] = "role"
    # The cells that stand for no value, such as [-999].
    missing: Codes = ()

    @model_validator(mode="wrap")
    @classmethod
    def _from_word(cls, given: Any, validate: Any) -> Any:
        return validate({cls.shorthand: given} if isinstance(given, str) else given)


Described = TypeVar("Described", bound=Column)


def description_of(header: str, columns: Mapping[str, Described]) -> Described | None:
    """Return the description of the column with this header, in any letter case, or None if it has none."""
    return next((column for name, column in columns.items() if folded(name) == folded(header)), None)


def drafted(section: str, roles: Mapping[str, str]) -> str:
    """Return the end of a message, with lines for params.yaml that give these headers these descriptions."""
    lines = "".join(f"\n      {json.dumps(header, ensure_ascii=False)}: {role}" for header, role in roles.items())
    return f"Check this draft, and add it to params.yaml:\n  {section}:\n    columns:{lines}"
