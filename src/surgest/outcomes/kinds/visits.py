"""What the kinds share whose outcome may be measured at several visits."""

from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import field_validator

from surgest.core.names import folded
from surgest.core.settings import Settings
from surgest.core.visit_names import is_before_surgery, visit_in
from surgest.core.wording import listed
from surgest.outcomes.kinds.base import OutcomeKind, Words, as_literal

SCAN_NOTE = (
    "The two groups only describe the cases at the last visit. The tests use each case's mean over its visits, each "
    "less that visit's mean, and d is 2r / √(1 \N{MINUS SIGN} r²)."
)


class VisitOptions(Settings):
    # The columns of an outcome that is measured at several visits, from the first to the last. In place of a list,
    # `{3 months: COLUMN, ...}` also names the visits. Effects and associations take all, and a model predicts the last.
    visits: dict[str, str] = {}

    @field_validator("visits", mode="before")
    @classmethod
    def _name_visits(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple | str):
            return {} if given is None else given
        columns = [given] if isinstance(given, str) else [*map(str, given)]
        titles = [visit.title if (visit := visit_in(column)) else column for column in columns]
        _check_distinct(columns)
        return dict(zip(titles if len(set(titles)) == len(titles) else columns, columns, strict=True))

    @field_validator("visits")
    @classmethod
    def _check_visits(cls, visits: dict[str, str]) -> dict[str, str]:
        _check_distinct(list(visits.values()))
        if early := [column for name, column in visits.items() if any(map(is_before_surgery, (name, column)))]:
            raise ValueError(f"no operation can change {early[0]}, so name it as a covariate, and not as a visit")
        days = {name: visit.days for name in visits if (visit := visit_in(name))}
        if list(days) != (ordered := sorted(days, key=days.__getitem__)):
            raise ValueError(
                f"list them from the first to the last, which seems to be {', '.join(ordered)}; if that is wrong, "
                "give each a name with its unit, such as `30 minutes`"
            )
        return visits


class RepeatableKind(OutcomeKind, ABC):
    """A kind whose outcome may have visits. Its link's `objective` must be a sum with a term for each value."""

    options: VisitOptions
    options_type = VisitOptions
    # The words for an outcome that is measured once.
    single_words: ClassVar[Words]

    @property
    def visits(self) -> Mapping[str, str]:
        return self.options.visits

    @property
    def words(self) -> Words:
        words, when = self.single_words, self.at_last_visit
        if not self.visits:
            return words
        return words._replace(
            definition=f"{words.definition} (at {listed(self.visits)})",
            prediction=words.prediction + when,
            mean=words.mean + when,
            estimate=words.estimate + as_literal(when),
            output=f"for the outcome{when} {words.output}",
            association_note=SCAN_NOTE if len(self.visits) > 1 else words.association_note,
        )


def _check_distinct(columns: list[str]) -> None:
    if repeated := [column for place, column in enumerate(columns) if folded(column) in map(folded, columns[:place])]:
        raise ValueError(f"the column {repeated[0]} is named twice")
